//! A lock never stays with a waiter that cannot take it.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Waker};

use frameloop::Priority::{Background, Input, UserVisible};
use frameloop::scheduler::{TaskBuilder, TaskQueue, with_priority};
use frameloop::sync::{Mutex, Semaphore};
use frameloop::time::{sleep, timeout};
use frameloop::{spawn, spawn_at, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::future::poll_once;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::rig::{on_another_thread, real_loop, timeline};

const STUCK: &str = "the lock stayed with a waiter that could not take it";

#[test]
fn a_future_that_is_kept_but_not_polled_holds_nobody_up() {
    virtual_loop().block_on(async {
        let mutex = Mutex::new(());
        let guard = mutex.lock().await;
        let mut kept = pin!(mutex.lock());
        assert!(poll_once(&mut kept).await.is_none());
        drop(guard);
        drop(timeout(ms(1), mutex.lock()).await.expect(STUCK));
        drop(timeout(ms(1), kept).await.expect("the kept future lost its claim"));
    });
}

#[test]
fn nor_does_one_inside_a_wrapper_or_one_that_outlives_its_task() {
    virtual_loop().block_on(async {
        let pool = Arc::new(Semaphore::new(0));
        let mut wrapped = pin!(with_priority(Input, pool.acquire()));
        assert!(poll_once(&mut wrapped).await.is_none());
        let mut moved = pool.clone().acquire_owned();
        let task = spawn(async { (poll_once(&mut moved).await.is_none(), moved) });
        let (is_waiting, _moved) = task.await.unwrap();
        assert!(is_waiting);
        pool.add_permits(1);
        drop(timeout(ms(1), pool.acquire()).await.expect(STUCK));
    });
}

#[test]
fn a_waiter_in_a_paused_queue_is_passed_over_and_keeps_its_age() {
    for pauses_after_the_release in [false, true] {
        let order = timeline(|t| {
            let (mutex, queue) = (Arc::new(Mutex::new(())), TaskQueue::new("tenant", UserVisible));
            let guard = mutex.clone().try_lock_owned();
            let paused = TaskBuilder::new().queue(&queue);
            let users = [(paused, "paused"), (TaskBuilder::new(), "b"), (TaskBuilder::new(), "c")];
            for (builder, name) in users {
                let (mutex, mark) = (mutex.clone(), t.marks(name));
                builder.spawn(async move {
                    let _guard = mutex.lock().await;
                    mark();
                    sleep(ms(10)).await;
                });
            }
            spawn(async move {
                let early = (!pauses_after_the_release).then(|| queue.pause());
                drop(guard);
                let _pause = early.unwrap_or_else(|| queue.pause());
                sleep(ms(5)).await;
            });
        });
        assert_eq!(order, ["b@0", "paused@10", "c@20"]);
    }
}

#[test]
fn a_waiter_that_is_only_slow_to_run_keeps_its_turn() {
    let order = timeline(|t| {
        let (mutex, t) = (Rc::new(Mutex::new(())), t.clone());
        spawn(async move {
            let (guard, theirs, mark) = (mutex.lock().await, mutex.clone(), t.marks("slow"));
            spawn_at(Background, async move { drop((theirs.lock().await, mark())) });
            sleep(ms(1)).await;
            drop(guard);
            for _ in 0..10 {
                yield_now().await;
            }
            drop((mutex.lock().await, t.mark("again")));
        });
    });
    assert_eq!(order, ["slow@1", "again@1"]);
}

#[test]
fn a_future_that_another_executor_has_stopped_polling_holds_nobody_up() {
    let mutex = Mutex::new(());
    let (guard, mut kept) = (mutex.try_lock(), mutex.lock());
    on_another_thread(|| {
        assert!(pin!(&mut kept).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    });
    drop(guard);
    real_loop().block_on(async { drop(timeout(ms(60_000), mutex.lock()).await.expect(STUCK)) });
}

#[test]
fn a_waiter_on_a_slow_executor_gets_a_busy_lock_in_the_end() {
    real_loop().block_on(async {
        let mutex = Arc::new(Mutex::new(()));
        for mutex in [mutex.clone(), mutex.clone()] {
            spawn(async move {
                loop {
                    let _guard = mutex.lock().await;
                    sleep(ms(1)).await;
                }
            });
        }
        sleep(ms(1)).await;
        let slow = frameloop::spawn_blocking(move || {
            let mut waiter = pin!(mutex.lock());
            (0..12).any(|_| {
                std::thread::sleep(ms(250));
                waiter.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
            })
        });
        assert_eq!(slow.await, Ok(true));
    });
}

#[test]
fn a_future_whose_task_ends_just_as_its_turn_comes_holds_nobody_up() {
    virtual_loop().block_on(async {
        let pool = Arc::new(Semaphore::new(0));
        let (mut kept, theirs) = (pool.clone().acquire_owned(), pool.clone());
        let task = spawn(async move {
            assert!(poll_once(&mut kept).await.is_none());
            theirs.add_permits(1);
            (kept,)
        });
        let _kept = task.await.unwrap();
        drop(timeout(ms(1), pool.acquire()).await.expect(STUCK));
    });
}

#[test]
fn a_release_on_another_thread_wakes_a_waiter_without_waiting_for_the_holders_loop() {
    let mutex = Mutex::new(());
    virtual_loop().block_on(with_priority(Background, async {
        let guard = mutex.lock().await;
        // This polls its future again only once that has been woken.
        let mut waiter = FuturesUnordered::from_iter([mutex.lock()]);
        assert!(on_another_thread(|| waiter.next().now_or_never().is_none()));
        yield_now().await;
        on_another_thread(|| drop(guard));
        assert!(on_another_thread(|| waiter.next().now_or_never().is_some()));
    }));
}

#[test]
fn a_waiter_that_its_task_reaches_only_after_some_turns_gets_a_busy_lock() {
    virtual_loop().block_on(async {
        let mutex = Rc::new(Mutex::new(()));
        for mutex in [mutex.clone(), mutex.clone()] {
            spawn(async move {
                loop {
                    let _guard = mutex.lock().await;
                    sleep(ms(1)).await;
                }
            });
        }
        sleep(ms(1)).await;
        let compute = async || {
            loop {
                frameloop::time::advance(ms(1) / 10);
                yield_now().await;
            }
        };
        // This combinator returns once two of its futures have yielded.
        let mut parts = FuturesUnordered::from_iter((0..20).map(|_| compute().boxed_local()));
        parts.push(async { drop(mutex.lock().await) }.boxed_local());
        assert!(timeout(ms(200), parts.next()).await.is_ok());
    });
}

#[test]
fn a_boosted_batch_does_not_keep_an_urgent_waiter_behind_all_of_its_own() {
    virtual_loop().block_on(async {
        let pool = Rc::new(Semaphore::new(1));
        let theirs = pool.clone();
        spawn_at(Background, async move {
            let job = async |_| drop((theirs.acquire().await, sleep(ms(10)).await));
            FuturesUnordered::from_iter((0..100).map(job)).count().await
        });
        sleep(ms(5)).await;
        let urgent = async move { timeout(ms(20), pool.acquire()).await.is_ok() };
        assert_eq!(spawn_at(Input, urgent).await, Ok(true));
    });
}

#[test]
fn a_holder_gets_the_further_permits_that_it_needs_before_a_waiter_for_all() {
    virtual_loop().block_on(async {
        let pool = Rc::new(Semaphore::new(3));
        let (theirs, others) = (pool.clone(), [pool.try_acquire(), pool.try_acquire()]);
        spawn_at(Background, async move {
            let _first = theirs.acquire().await;
            drop(futures_lite::future::zip(theirs.acquire(), theirs.acquire()).await);
        });
        sleep(ms(1)).await;
        let theirs = pool.clone();
        let urgent = spawn_at(Input, async move { drop(theirs.acquire_many(3).await) });
        for permit in others {
            sleep(ms(1)).await;
            drop(permit);
        }
        timeout(ms(1), urgent).await.expect(STUCK).unwrap();
    });
}
