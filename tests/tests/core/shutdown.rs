//! Dropping a loop drops each piece of pending work once, on the loop's thread.

use std::cell::RefCell;
use std::sync::Barrier;
use std::thread;

use frameloop::Priority::{Idle, UserVisible};
use frameloop::frame::request_animation_frame;
use frameloop::idle::request_idle_callback_with_timeout;
use frameloop::scheduler::TaskQueue;
use frameloop::time::{set_interval, set_timeout, sleep};
use frameloop::{EventLoop, JoinError, PostError, post_task, queue_microtask, spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};

use crate::rig::{
    Drops, Gate, forgiving_loop, hold, on_another_thread, on_drop, own_waker, real_loop,
};

/// A callback that owns `guard` and must never run.
fn never<T>(guard: T) -> impl Fn() {
    move || unreachable!("{}", size_of_val(&guard))
}

#[test]
fn every_kind_of_pending_work_is_dropped_once_without_running() {
    let (event_loop, drops) = (virtual_loop(), Drops::default());
    let _pause = event_loop.block_on(async {
        spawn(hold(drops.guard("parked")));
        yield_now().await;
        spawn(hold(drops.guard("unstarted")));
        post_task(Idle, never(drops.guard("closure")));
        set_timeout(ms(5), never(drops.guard("timeout")));
        set_interval(ms(5), never(drops.guard("interval")));
        let (frame, idle) = (never(drops.guard("frame")), never(drops.guard("idle")));
        request_animation_frame(move |_| frame());
        request_idle_callback_with_timeout(ms(5), move |_| idle());
        let queue = TaskQueue::new("paused", UserVisible);
        queue.post_task(never(drops.guard("paused"))).unwrap();
        queue.pause()
    });
    let handle = event_loop.handle();
    on_another_thread(|| handle.post_task(Idle, never(drops.guard("remote")))).unwrap();
    assert!(drops.on_this_thread().is_empty());
    drop(event_loop);
    let expected = "closure frame idle interval parked paused remote timeout unstarted";
    assert_eq!(drops.on_this_thread().join(" "), expected);
}

#[test]
fn a_destructor_may_wake_and_add_work_during_shutdown() {
    let (event_loop, drops, gate) = (virtual_loop(), Drops::default(), Gate::default());
    let (late, open) = (drops.clone(), gate.opener());
    let a = on_drop(move || {
        open();
        spawn(hold(late.guard("future")));
        queue_microtask(never(late.guard("microtask")));
        set_timeout(ms(1), never(late.guard("timer")));
        let frame = never(late.guard("frame"));
        request_animation_frame(move |_| frame());
    });
    let b = never(drops.guard("b"));
    event_loop.block_on(async {
        spawn(hold((a, drops.guard("a"))));
        spawn(async move {
            gate.opened().await;
            b();
        });
        yield_now().await;
    });
    drop(event_loop);
    assert_eq!(drops.on_this_thread(), ["a", "b", "frame", "future", "microtask", "timer"]);
}

#[test]
fn a_destructor_that_panics_does_not_cut_shutdown_short() {
    let ((event_loop, log), drops) = (forgiving_loop(), Drops::default());
    event_loop.enter(|| {
        for _ in 0..2 {
            spawn(hold(on_drop(|| panic!("boom"))));
            spawn(hold(drops.guard("sibling")));
        }
    });
    drop(event_loop);
    assert_eq!(log.take(), ["hook: boom", "hook: boom"]);
    assert_eq!(drops.on_this_thread(), ["sibling", "sibling"]);
}

#[test]
fn posting_to_a_dropped_loop_hands_the_work_back() {
    let handle = virtual_loop().handle();
    let (sender, receiver) = std::sync::mpsc::channel();
    let refused = handle.post_task(UserVisible, move || sender.send(7).unwrap()).unwrap_err();
    assert!(matches!(refused, PostError::Closed(_)));
    refused.into_inner()();
    assert_eq!(receiver.try_recv(), Ok(7));
    let future = handle.spawn_at(UserVisible, async { 8 }).unwrap_err().into_inner();
    assert_eq!(frameloop::block_on(future), 8);
    handle.quit();
    drop(handle.keep_alive());
}

#[test]
fn join_handles_and_timer_handles_outlive_their_loop() {
    let event_loop = virtual_loop();
    let (finished, pending, timer) = event_loop.block_on(async {
        let handles = (spawn(async { 7 }), spawn(hold(())), set_timeout(ms(5), || {}));
        yield_now().await;
        handles
    });
    drop(event_loop);
    timer.cancel();
    pending.set_priority(Idle);
    pending.abort();
    assert_eq!(frameloop::block_on(finished), Ok(7));
    assert_eq!(frameloop::block_on(pending), Err(JoinError::Cancelled));
}

#[test]
fn a_wake_that_races_the_drop_is_harmless() {
    for _ in 0..200 {
        let (event_loop, barrier, drops) = (real_loop(), Barrier::new(2), Drops::default());
        let (publish, published) = async_channel::bounded(1);
        let guard = drops.guard("future");
        let waker = event_loop.block_on(async {
            spawn(async move {
                publish.try_send(own_waker().await).unwrap();
                hold(guard).await;
            });
            published.recv().await.unwrap()
        });
        thread::scope(|scope| {
            scope.spawn(|| {
                barrier.wait();
                (0..50).for_each(|_| waker.wake_by_ref());
            });
            barrier.wait();
            drop(event_loop);
        });
        waker.wake();
        assert_eq!(drops.on_this_thread(), ["future"]);
    }
}

#[test]
fn a_post_that_races_the_drop_is_handed_back_or_dropped_on_the_loops_thread() {
    for _ in 0..100 {
        let (event_loop, barrier, drops) = (real_loop(), Barrier::new(2), Drops::default());
        let handle = event_loop.handle();
        let (accepted, refused) = thread::scope(|scope| {
            let poster = scope.spawn(|| {
                barrier.wait();
                let posts = (0..200).map(|_| handle.post_task(Idle, never(drops.guard("post"))));
                posts.partition::<Vec<_>, _>(Result::is_ok)
            });
            barrier.wait();
            drop(event_loop);
            poster.join().unwrap()
        });
        assert_eq!(drops.on_this_thread().len(), accepted.len());
        drop(refused);
    }
}

/// On Windows no other thread can start or end meanwhile, and the watchdog's may have yet to start.
#[test]
fn a_loop_in_a_thread_local_ends_though_it_has_threads_of_its_own() {
    thread_local!(static LOOP: RefCell<Option<EventLoop>> = const { RefCell::new(None) });
    for _ in 0..20 {
        let (dropped, was_dropped) = std::sync::mpsc::channel();
        let guard = on_drop(move || dropped.send(()).unwrap());
        let owner = thread::spawn(move || {
            let builder = EventLoop::builder().watchdog(ms(3_600_000), move |_| _ = &guard);
            LOOP.with_borrow_mut(|slot| *slot = Some(builder.on_wake(|| {}).build().unwrap()));
        });
        owner.join().unwrap();
        assert_eq!(was_dropped.try_recv(), Ok(()));
    }
}

#[test]
fn a_thread_may_exit_with_a_loop_in_a_thread_local() {
    thread_local!(static LOOP: RefCell<Option<EventLoop>> = const { RefCell::new(None) });
    let (dropped, was_dropped) = std::sync::mpsc::channel();
    let owner = thread::spawn(move || {
        LOOP.with_borrow_mut(|slot| {
            slot.insert(real_loop()).block_on(async {
                let guard = on_drop(move || dropped.send(()).unwrap());
                set_timeout(ms(3_600_000), || {});
                spawn(async move {
                    sleep(ms(3_600_000)).await;
                    drop(guard);
                });
                yield_now().await;
            });
        });
    });
    owner.join().unwrap();
    assert_eq!(was_dropped.try_recv(), Ok(()));
}
