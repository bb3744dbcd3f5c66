//! Jobs of any size, one or more for each collection in the API. Each leaves nothing pending.
//!
//! The `counts` suite checks their memory, and `.ci/growth` their instructions.

use std::future::pending;
use std::iter::successors;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use frameloop::event::{
    self, Bubbles, Event, EventTarget, ListenerOptions, MutationObserver, Observable,
};
use frameloop::frame::{self, IntersectionObserver, MediaQuery, Node, Point, Rect, ResizeObserver};
use frameloop::promise::Promise;
use frameloop::scheduler::{
    AbortController, AbortSignal, TaskBuilder, TaskController, TaskQueue, with_priority,
};
use frameloop::sync::{Mutex, Semaphore};
use frameloop::time::{set_timeout, sleep};
use frameloop::{
    Handle, Priority, TaskGroup, idle, message, performance, post_task, spawn, spawn_at, yield_now,
};
use futures_lite::StreamExt;
use futures_lite::future::{BoxedLocal, poll_once};
use futures_util::stream::FuturesUnordered;

use crate::support::{PRIORITIES, ms};

pub type Job = fn(usize) -> BoxedLocal<()>;

macro_rules! jobs {
    ($($(#[$only:meta])? $name:ident($size:ident) $body:block)*) => {
        pub const JOBS: &[(&str, Job)] = &[$($(#[$only])? (stringify!($name), |$size| Box::pin(async move {
            $body;
            settle().await;
        }))),*];
    };
}

/// Long enough for a frame, or for a hidden loop's timers.
async fn settle() {
    sleep(ms(2_000)).await;
}

fn many<T>(size: usize, make: impl FnMut(usize) -> T) -> Vec<T> {
    (0..size).map(make).collect()
}

fn square(side: usize) -> Rect {
    Rect::new(0.0, 0.0, side as f64, side as f64)
}

jobs! {
    posted_tasks(size) { many(size, |n| post_task(PRIORITIES[n % 6], || {})) }
    posts_by_handle(size) { many(size, |_| Handle::current().post_task(Priority::Input, || {}).is_ok()) }
    aborted_tasks(size) { many(size, |_| spawn(pending::<()>())).iter().rev().for_each(|task| task.abort()) }
    moved_tasks(size) { many(size, |_| spawn(async {})).iter().for_each(|task| task.set_priority(Priority::Input)) }
    sleeps(size) { many(size, |n| spawn(sleep(ms(n as u64 % 500)))) }
    cancelled_timers(size) { many(size, |_| set_timeout(ms(9), || {})).iter().for_each(|timer| timer.cancel()) }
    cancelled_frame_requests(size) {
        many(size, |_| frame::request_animation_frame(drop)).iter().rev().for_each(|request| request.cancel())
    }
    animated_surfaces(size) {
        let surfaces = many(size, |_| frame::Surface::new());
        many(size, |n| surfaces[n].request_animation_frame(drop));
        settle().await
    }
    idle_callbacks(size) {
        let requests = many(size, |_| idle::request_idle_callback_with_timeout(ms(9), drop));
        requests.iter().step_by(2).for_each(|request| request.cancel())
    }
    an_accept_loop_at_its_limit(size) {
        let permits = Arc::new(Semaphore::new(size / 2));
        for n in 0..size {
            let permit = permits.clone().acquire_owned().await;
            spawn(async move {
                permit.claim();
                sleep(Duration::from_micros(1_000 + n as u64)).await;
            });
        }
    }
    a_group_behind_a_limiter(size) {
        let (permits, group) = (Arc::new(Semaphore::new(size / 2)), TaskGroup::new());
        for n in 0..size {
            let permit = permits.clone().acquire_owned().await;
            group.spawn(async move { drop((sleep(Duration::from_micros(1_000 + n as u64)).await, permit)) });
        }
        group.count().await
    }
    urgent_waiters_behind_a_boosted_batch(size) {
        let permits = Rc::new(Semaphore::new(2));
        let job = |permits: Rc<Semaphore>| async move { drop((permits.acquire().await, sleep(Duration::from_micros(10)).await)) };
        let (batch, theirs) = (many(size, |_| job(permits.clone())), permits.clone());
        spawn_at(Priority::Background, async move {
            let _held = theirs.acquire().await;
            FuturesUnordered::from_iter(batch).count().await
        });
        sleep(Duration::from_micros(5)).await;
        many(size, |_| spawn_at(Priority::Input, job(permits.clone())))
    }
    one_low_holder_among_many(size) {
        let (permits, mut holders) = (Arc::new(Semaphore::new(size + 1)), TaskGroup::<()>::new());
        for n in 0..=size {
            let (permits, priority) = (permits.clone(), if n == 0 { Priority::Idle } else { Priority::Input });
            holders.spawn(with_priority(priority, async move {
                let _permit = permits.acquire().await;
                pending().await
            }));
        }
        sleep(ms(1)).await;
        for _ in 0..size {
            assert!(poll_once(permits.acquire()).await.is_none());
        }
        holders.shutdown().await
    }
    one_holder_of_many_permits(size) {
        let permits = Arc::new(Semaphore::new(size));
        let _held = many(size, |_| permits.try_acquire());
        for _ in 0..size {
            let permits = permits.clone();
            spawn_at(Priority::Input, async move { poll_once(permits.acquire()).await.is_none() }).await.unwrap();
        }
    }
    one_low_child_of_a_holder(size) {
        let (mutex, mut group) = (Mutex::new(()), TaskGroup::new());
        let _guard = mutex.lock().await;
        many(size, |_| group.spawn(pending::<()>()));
        group.spawn(with_priority(Priority::Idle, pending()));
        yield_now().await;
        for _ in 0..size {
            assert!(poll_once(mutex.lock()).await.is_none());
        }
        group.shutdown().await
    }
    many_queues(size) { many(size, |_| TaskQueue::new("queue", Priority::Background).post_task(|| {}).is_ok()) }
    closed_queues(size) {
        let queues = many(size, |_| TaskQueue::new("queue", Priority::Background));
        queues.iter().for_each(|queue| drop(TaskBuilder::new().queue(queue).spawn(pending::<()>())));
        queues.iter().for_each(TaskQueue::close)
    }
    a_paused_queue(size) {
        let queue = TaskQueue::new("queue", Priority::Background);
        let _paused = many(size, |_| queue.pause());
        many(size, |n| (queue.post_task(|| {}).is_ok(), queue.set_priority(PRIORITIES[n % 6])));
        queue.close()
    }
    a_controllers_tasks(size) {
        let controller = TaskController::new(Priority::Background);
        many(size, |_| TaskBuilder::new().task_signal(controller.signal()).post_task(|| ()).on_settled(drop));
        controller.abort()
    }
    abort_listeners(size) {
        let controller = AbortController::new();
        many(size, |_| controller.signal().on_abort(|_| {})).iter().rev().for_each(|listener| listener.cancel())
    }
    nested_signals(size) {
        let controller = AbortController::new();
        let nested = successors(Some(controller.signal().clone()), |inner| Some(AbortSignal::any([inner, inner])));
        let outermost = nested.take(size).last();
        controller.abort();
        assert!(outermost.is_some_and(|signal| signal.is_aborted()))
    }
    dropped_timeout_signals(size) { many(size, |_| drop(AbortSignal::timeout(ms(u64::MAX >> 24)))) }
    listeners(size) {
        let listeners = many(size, |_| event::global().add_listener(|_: &Event<u8>| {}));
        event::global().dispatch(0_u8, Bubbles::No);
        listeners.iter().rev().for_each(|listener| listener.cancel())
    }
    listeners_with_a_signal(size) {
        let controller = AbortController::new();
        let options = || ListenerOptions::new().signal(controller.signal());
        many(size, |_| event::global().add_listener_with(options(), |_: &Event<u8>| {}));
        controller.abort()
    }
    #[cfg(unix)]
    signal_listeners(size) {
        use frameloop::signal::{Signal, listen};
        let listen = |_| listen(&[Signal::WindowChange]).expect("there are descriptors to spare");
        // Each takes two descriptors, and a process may have only 1,024. So most come and go.
        let _kept = many(size / 50, listen);
        (0..size).map(listen).for_each(drop)
    }
    posted_events(size) { many(size, |_| event::global().post(0_u8, Bubbles::No)) }
    continuous_events(size) { many(size, |_| EventTarget::new().post_continuous(0_u8, Bubbles::No)) }
    senders(size) { many(size, |_| event::global().sender::<u8>()) }
    a_deep_tree(size) {
        let leaf = successors(Some(Node::new(None)), |parent| Some(Node::new(Some(parent)))).nth(size);
        leaf.map(|leaf| leaf.event_target().dispatch(0_u8, Bubbles::Yes))
    }
    frames_beside_still_nodes(size) {
        let (sizes, shown, root) = (ResizeObserver::new(drop), IntersectionObserver::new(drop), Node::new(None));
        let nodes = many(size, |_| Node::new(Some(&root)));
        for node in &nodes {
            sizes.observe(node);
            shown.observe(node);
        }
        for (side, node) in nodes.iter().enumerate().step_by(10) {
            node.set_rect(square(side));
            sleep(ms(20)).await;
        }
    }
    an_observer_for_each_node(size) {
        let nodes = many(size, |_| Node::new(None));
        nodes.iter().for_each(|node| ResizeObserver::new(drop).observe(node));
        for (side, node) in nodes.iter().enumerate().step_by(10) {
            node.set_rect(square(side));
            sleep(ms(20)).await;
        }
    }
    scrolling_past_a_sentinel(size) {
        let list = Node::new(None);
        let rows = many(size, |_| Node::new(Some(&list)));
        IntersectionObserver::new(drop).observe(&rows[0]);
        for y in (0..size).step_by(10) {
            list.set_scroll_offset(Point::new(0.0, y as f64));
            sleep(ms(20)).await;
        }
    }
    scrolled_nodes(size) { many(size, |_| Node::new(None).set_scroll_offset(Point::new(1.0, 1.0))) }
    media_queries(size) { many(size, |_| MediaQuery::new(|_| true)) }
    mutation_observers(size) {
        let source = Observable::new();
        let observers = many(size, |_| MutationObserver::new(drop));
        observers.iter().for_each(|observer| observer.observe(&source));
        source.report(0_u8);
        observers.iter().rev().for_each(MutationObserver::disconnect)
    }
    performance_observers(size) { many(size, |_| performance::observe(|_| {})).iter().for_each(|observer| observer.cancel()) }
    marks(size) { many(size, |_| performance::mark("mark")) }
    messages(size) {
        let (sender, receiver) = message::channel();
        receiver.on_message(drop);
        many(size, |n| sender.post_message(n))
    }
    ports(size) { many(size, |_| message::channel::<u8>().0.on_message(drop)) }
    a_chain_of_promises(size) {
        let (first, resolver) = Promise::<(), ()>::pending();
        let _last = successors(Some(first), |promise| Some(promise.then(|()| ()))).nth(size);
        resolver.resolve(())
    }
    an_abandoned_chain_of_promises(size) {
        let (first, _resolver) = Promise::<(), ()>::pending();
        successors(Some(first), |promise| Some(promise.then(|()| ()))).nth(size)
    }
    all_of_many_promises(size) { Promise::all(many(size, Promise::<_, ()>::resolved)).await.map(drop).expect("none rejects") }
    async_functions(size) { many(size, |_| Promise::<(), ()>::from_async(sleep(ms(1)))) }
    a_group(size) {
        let mut group = TaskGroup::new();
        many(size, |n| group.spawn(async move { if n % 2 == 0 { pending().await } }));
        group.next().await;
        group.shutdown().await
    }
    wrappers(size) { many(size, |n| spawn(with_priority(PRIORITIES[n % 6], yield_now()))) }
    waiters_for_a_mutex(size) {
        let mutex = Rc::new(Mutex::new(()));
        let _guard = mutex.lock().await;
        let waiters = many(size, |n| {
            let mutex = mutex.clone();
            spawn_at(PRIORITIES[n % 6], async move { drop(mutex.lock().await) })
        });
        sleep(ms(1)).await;
        waiters.iter().step_by(5).for_each(|waiter| waiter.abort())
    }
    waiters_in_one_wrapper(size) {
        let lock = Mutex::new(());
        let turn = async || {
            let _guard = lock.lock().await;
            yield_now().await;
        };
        let turns: FuturesUnordered<_> = (0..size).map(|_| turn()).collect();
        with_priority(Priority::Background, turns.count()).await
    }
    holders_of_a_semaphore(size) {
        let semaphore = Rc::new(Semaphore::new(size / 2));
        many(size, |n| {
            let semaphore = semaphore.clone();
            spawn_at(PRIORITIES[n % 6], async move {
                let _permit = semaphore.acquire().await;
                sleep(ms(1)).await;
            })
        })
    }
}
