//! The checkpoint after every task and callback.

use frameloop::Priority::{Control, UserVisible};
use frameloop::event::{Bubbles, Event, EventTarget};
use frameloop::frame::request_animation_frame;
use frameloop::idle::request_idle_callback;
use frameloop::time::{advance, set_timeout};
use frameloop::{post_task, queue_microtask, spawn};
use frameloop_tests::support::{Log, ms, trace, virtual_loop};

use crate::rig::{Schedule, Timeline, timeline};

#[test]
fn a_checkpoint_follows_every_kind_of_callback() {
    let kinds: [(&str, Schedule); 5] = [
        ("closure", |f| post_task(UserVisible, f)),
        ("future", |f| drop(spawn(async { f() }))),
        ("timer", |f| drop(set_timeout(ms(5), f))),
        ("frame", |f| drop(request_animation_frame(|_| f()))),
        ("idle", |f| drop(request_idle_callback(|_| f()))),
    ];
    for (kind, schedule) in kinds {
        let order = trace(|log| {
            let first = log.clone();
            schedule(Box::new(move || {
                first.push("first");
                queue_microtask(move || {
                    first.push("microtask");
                    queue_microtask(first.says("nested microtask"));
                });
            }));
            schedule(Box::new(log.says("second")));
        });
        assert_eq!(order, ["first", "microtask", "nested microtask", "second"], "{kind}");
    }
}

#[test]
fn microtasks_run_in_the_order_they_were_queued() {
    let order = trace(|log| {
        let (one, three) = (log.says("1"), log.says("3"));
        queue_microtask(move || {
            queue_microtask(three);
            one();
        });
        queue_microtask(log.says("2"));
    });
    assert_eq!(order, ["1", "2", "3"]);
}

#[test]
fn a_chain_of_microtasks_starves_everything_until_it_ends() {
    fn chain(t: Timeline, left: u32) {
        advance(ms(1));
        match left {
            1 => t.mark("last microtask"),
            _ => queue_microtask(move || chain(t, left - 1)),
        }
    }
    let order = timeline(|t| {
        let t = t.clone();
        post_task(UserVisible, move || {
            post_task(Control, t.marks("control"));
            request_animation_frame(t.marks_with("frame"));
            set_timeout(ms(1), t.marks("timer"));
            chain(t, 200_000);
        });
    });
    assert_eq!(order[0], "last microtask@200000");
    assert_eq!(order.len(), 4);
}

#[test]
fn enter_ends_with_a_checkpoint_and_runs_no_task() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    event_loop.enter(|| {
        post_task(Control, log.says("task"));
        queue_microtask(log.says("microtask"));
        event_loop.enter(log.says("nested enter"));
        log.push("body");
    });
    assert_eq!(log.take(), ["nested enter", "body", "microtask"]);
}

#[test]
fn block_on_drains_the_microtasks_of_its_last_poll() {
    let log = Log::default();
    frameloop::block_on(async { queue_microtask(log.says("microtask")) });
    assert_eq!(log.take(), ["microtask"]);
}

#[test]
fn a_checkpoint_within_a_checkpoint_runs_nothing() {
    let order = trace(|log| {
        let (target, theirs, done) = (EventTarget::new(), log.clone(), log.says("dispatched"));
        target.add_listener(move |_: &Event<()>| queue_microtask(theirs.says("listener's")));
        queue_microtask(move || {
            // Anywhere else, a checkpoint follows the listener.
            target.dispatch_as_host((), Bubbles::No);
            done();
        });
        queue_microtask(log.says("second"));
    });
    assert_eq!(order, ["dispatched", "second", "listener's"]);
}
