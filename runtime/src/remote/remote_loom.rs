//! loom's check of how a loop sleeps and is woken, over every interleaving and memory ordering.
//!
//! The `Remote` is the real one. A `Notify` models the eventfd, and a relaxed counter models a
//! crossbeam channel, whose ordering is stronger. A lost wake shows as a deadlock.

use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::sync::{Arc, Notify};
use loom::thread;

use super::inbox::Inbox;
use super::notifier::Reason;
use super::shared::Remote;
use crate::reactor::Unpark;
use crate::sched::priority::Priority;
use crate::task::{LoopId, Stamp, WakerId};

const POST: Reason = Reason::Post(Priority::Input);

struct EventFd(Arc<Notify>);

impl Unpark for EventFd {
    fn unpark(&self) {
        self.0.notify();
    }
}

#[derive(Clone)]
struct Model {
    remote: Arc<Remote>,
    event: Arc<Notify>,
    channel: Arc<AtomicUsize>,
}

impl Model {
    fn new() -> Model {
        let event = Arc::new(Notify::new());
        let remote = Remote::new(LoopId(0), Inbox::open(None).1, Box::new(EventFd(event.clone())));
        remote.notifier().wake_up();
        Model { remote: Arc::new(remote), event, channel: Arc::new(AtomicUsize::new(0)) }
    }

    fn elsewhere<T: 'static>(&self, f: impl FnOnce(Model) -> T + 'static) -> thread::JoinHandle<T> {
        let model = self.clone();
        thread::spawn(move || f(model))
    }

    fn sleep(&self) {
        self.remote.notifier().sleep(|| self.event.wait());
    }

    fn post(&self) {
        self.channel.fetch_add(1, Relaxed);
        self.remote.notify(POST);
    }

    /// How many posts the loop knows of, if it has been told to look.
    fn look_at_channel(&self) -> usize {
        if !self.remote.notifier().is_notified_of(POST) {
            return 0;
        }
        self.remote.notifier().acknowledge(POST);
        self.channel.load(Relaxed)
    }
}

fn task(index: u32) -> WakerId {
    WakerId::new(index, Stamp(0))
}

fn check(model: fn(Model)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || model(Model::new()));
}

#[test]
fn no_post_is_slept_through() {
    check(|model| {
        model.elsewhere(|model| model.post());
        model.elsewhere(|model| model.post());
        while model.look_at_channel() < 2 {
            model.sleep();
        }
    });
}

#[test]
fn no_wake_is_slept_through_or_doubled() {
    check(|model| {
        model.elsewhere(|model| model.remote.wake(task(1)));
        model.elsewhere(|model| model.remote.wake(task(2)));
        let mut woken = Vec::new();
        while woken.len() < 2 {
            model.sleep();
            if model.remote.notifier().is_notified_of(Reason::Wake) {
                model.remote.take_wakes(0, |task| woken.push(task));
            }
        }
        assert_eq!(woken.len(), 2);
        assert!([1, 2].iter().all(|&index| woken.contains(&task(index))));
    });
}

#[test]
fn run_does_not_end_between_a_post_and_the_drop_of_its_guard() {
    check(|model| {
        let key = model.remote.hold();
        model.elsewhere(move |model| {
            model.post();
            model.remote.release(key);
        });
        let mut posts = 0;
        loop {
            posts = posts.max(model.look_at_channel());
            if model.remote.notifier().is_notified_of(Reason::Wake) {
                model.remote.take_wakes(0, drop);
            }
            if !model.remote.is_held() {
                break;
            }
            model.sleep();
        }
        assert_eq!(posts, 1);
    });
}

#[test]
fn at_shutdown_a_command_is_either_refused_or_handed_over_once() {
    check(|model| {
        let sender = model.elsewhere(|model| model.remote.command(Box::new(|| {})));
        let waker = model.elsewhere(|model| model.remote.wake(task(1)));
        let received =
            model.remote.take_commands().len() + model.remote.close().unwrap().commands.len();
        assert_eq!(received, usize::from(sender.join().unwrap()));
        waker.join().unwrap();
        model.remote.take_wakes(0, |_| panic!("a closed mailbox holds no wake"));
        assert!(model.remote.take_commands().is_empty());
    });
}
