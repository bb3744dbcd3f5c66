//! However work is made, a report names the line that made it.

use std::panic::Location;
use std::thread;

use frameloop::CallbackHandle;
use frameloop::event::{self, Bubbles, Event, ListenerOptions, MutationObserver, Observable};
use frameloop::frame::{self, IntersectionObserver, Node, ResizeObserver};
use frameloop::node::{self, Phase};
use frameloop::performance::{self, Entry};
use frameloop::promise::Promise;
use frameloop::scheduler::{AbortReason, TaskBuilder, TaskQueue};
use frameloop::time::{self};
use frameloop::{Handle, Priority, idle, message, post_task, queue_microtask, spawn, spawn_at};
use frameloop_tests::support::{ms, virtual_loop};

use crate::common::{observed, post, work};

const P: Priority = Priority::UserVisible;

/// Takes long, and marks the line that it was called from.
#[track_caller]
fn slow() {
    performance::mark(&file_and_line(Location::caller()));
    work(60);
}

fn file_and_line(location: &Location<'_>) -> String {
    format!("{}:{}", location.file(), location.line())
}

fn task(entry: &Entry) -> Option<&Location<'_>> {
    if let Entry::LongTask(task) = entry { Some(task.location) } else { None }
}

fn callback(entry: &Entry) -> Option<&Location<'_>> {
    match entry {
        Entry::LongTask(task) => Some(task.callbacks.first()?.location),
        Entry::LongFrame(frame) => Some(frame.callbacks.first()?.location),
        _ => None,
    }
}

#[track_caller]
fn assert_blames_the_mark(entries: &[Entry], blamed: fn(&Entry) -> Option<&Location<'_>>) {
    let [Entry::Mark(mark), rest @ ..] = entries else { panic!("{entries:#?}") };
    let blamed: Vec<_> = rest.iter().filter_map(blamed).map(file_and_line).collect();
    assert_eq!(blamed, [&*mark.name]);
}

/// Each case calls `slow` on the very line that makes the work. It starts inside a task.
macro_rules! cases {
    ($blamed:ident; $($name:ident: $make:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_blames_the_mark(&observed(|| post(|| { $make; })), $blamed);
        }
    )*};
}

cases! { task;
    a_spawn: spawn(async { slow() });
    a_spawn_at: spawn_at(P, async { slow() });
    a_later_poll: spawn(async { time::sleep(ms(1)).await; slow() });
    a_post: post_task(P, || slow());
    a_built_post: TaskBuilder::new().post_task(|| slow());
    a_built_resolving_post: TaskBuilder::new().post_task_resolving::<(), AbortReason, _>(|| slow());
    a_built_spawn: TaskBuilder::new().spawn(async { slow() });
    a_delayed_post: TaskBuilder::new().delay(ms(1)).post_task(|| slow());
    a_delayed_spawn: TaskBuilder::new().delay(ms(1)).spawn(async { slow() });
    a_queues_post: TaskQueue::new("queue", P).post_task(|| slow()).unwrap();
    a_continuation: spawn(async {
        frameloop::scheduler::yield_to_higher().await.unwrap(); slow();
    });
    a_timeout: time::set_timeout(ms(1), || slow());
    an_interval: cancel_soon(time::set_interval(ms(10), || slow()));
    an_immediate: node::set_immediate(|| slow());
    a_phases_post: node::post_task(Phase::Close, || slow());
    an_idle_callback: idle::request_idle_callback(|_| slow());
    an_idle_callback_with_a_timeout: idle::request_idle_callback_with_timeout(ms(9), |_| slow());
    an_idle_future: spawn(async {
        idle::next_idle().await; slow();
    });
    a_message_handler: {
        let (client, server) = message::channel();
        server.on_message(|()| slow());
        client.post_message(()).unwrap()
    };
    a_posted_event: {
        let target = event::global();
        target.add_listener(|_: &Event<()>| slow()); target.post((), Bubbles::No)
    };
    a_sent_event: {
        let (target, sender) = (event::global(), event::global().sender());
        target.add_listener(|_: &Event<()>| slow()); sender.post((), Bubbles::No).unwrap()
    };
    a_handles_post: Handle::current().post_task(P, || slow()).unwrap();
    a_remote_post: elsewhere(|handle| handle.post_task(P, || slow()).unwrap());
    a_remote_blocking_post: elsewhere(|handle| handle.post_task_blocking(P, || slow()).unwrap());
    a_remote_spawn: elsewhere(|handle| drop(handle.spawn_at(P, async { slow() }).unwrap()));
}

cases! { callback;
    a_microtask: queue_microtask(|| slow());
    a_tick: node::next_tick(|| slow());
    a_then: fulfilled().then(|()| slow());
    a_then_result: fulfilled().then_result::<(), (), _>(|_| slow());
    a_catch: Promise::<(), ()>::rejected(()).catch(|()| slow());
    a_finally: fulfilled().finally(|| slow());
    a_future_that_a_promise_resumes: spawn(async { fulfilled().await.unwrap(); slow() });
    an_async_function: Promise::<(), ()>::from_async(async { fulfilled().await.unwrap(); slow() });
    a_listener: {
        event::global().add_listener(|_: &Event<()>| slow());
        event::global().post((), Bubbles::No)
    };
    a_listener_with_options: {
        event::global().add_listener_with(ListenerOptions::new().once(), |_: &Event<()>| slow());
        event::global().post_continuous((), Bubbles::No)
    };
    a_mutation_observer: {
        let edits = Observable::new();
        MutationObserver::new(|_| slow()).observe(&edits);
        edits.report(())
    };
    a_frame_callback: frame::request_animation_frame(|_| slow());
    a_frame_future: spawn(async {
        frame::next_frame().await; slow();
    });
    a_renderer: frame::set_renderer(Paints(|| slow()));
    a_resize_observer: ResizeObserver::new(|_| slow()).observe(&lasting_node());
    an_intersection_observer: IntersectionObserver::new(|_| slow()).observe(&lasting_node());
}

#[test]
fn the_future_of_block_on() {
    let event_loop = virtual_loop();
    event_loop.block_on(async { slow() });
    assert_blames_the_mark(&event_loop.enter(performance::entries), task);
}

#[test]
fn a_hosts_callback() {
    let event_loop = virtual_loop();
    event_loop.enter(|| slow());
    assert_blames_the_mark(&event_loop.enter(performance::entries), task);
}

fn fulfilled() -> Promise<(), ()> {
    Promise::resolved(())
}

fn cancel_soon(timer: CallbackHandle) {
    time::set_timeout(ms(15), move || timer.cancel());
}

fn elsewhere(f: fn(Handle)) {
    let handle = Handle::current();
    thread::spawn(move || f(handle)).join().unwrap();
}

fn lasting_node() -> Node {
    let node = Node::new(None);
    let kept = node.clone();
    time::set_timeout(ms(1000), move || drop(kept));
    node
}

struct Paints(fn());

impl frame::Renderer for Paints {
    fn paint(&mut self, _: frame::Frame) {
        self.0();
    }
}
