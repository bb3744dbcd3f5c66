//! Memory follows what is pending, not what has happened.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::Poll;

use frameloop::scheduler::TaskQueue;
use frameloop::sync::{Mutex, Semaphore};
use frameloop::time::{Instant, set_timeout, sleep};
use frameloop::{Priority, spawn, spawn_at, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::future::poll_once;
use futures_util::FutureExt;

use crate::allocator::measure;

#[test]
fn a_parked_empty_task_takes_at_most_80_bytes() {
    // A power of two, with `block_on`'s own task, so that the tables have no spare room.
    const TASKS: isize = (1 << 16) - 1;
    let event_loop = virtual_loop();
    let usage = measure(|| {
        event_loop.block_on(async {
            (0..TASKS).for_each(|_| drop(spawn(pending::<()>())));
            yield_now().await;
        });
    });
    assert!(usage.growth / TASKS <= 80, "{} bytes", usage.growth / TASKS);
}

#[test]
fn waking_one_task_again_and_again_from_outside_takes_no_memory() {
    let event_loop = virtual_loop();
    event_loop.block_on(async {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        let waking = std::thread::spawn(move || {
            waker.wake_by_ref();
            measure(|| (0..100_000).for_each(|_| waker.wake_by_ref()))
        });
        assert_eq!(waking.join().unwrap().allocations, 0);
    });
}

#[test]
fn resetting_a_distant_timer_a_million_times_takes_bounded_memory() {
    virtual_loop().block_on(async {
        set_timeout(ms(1_000), || {});
        let (start, mut timer) = (Instant::now(), sleep(ms(60_000)));
        poll_once(&mut timer).await;
        let usage = measure(|| (0..1_000_000).for_each(|n| timer.reset(start + ms(60_000 + n))));
        // The timer wheel's buckets, each of which is allocated when it is first used.
        assert!(usage.growth < 32_768, "{usage:?}");
    });
}

#[test]
fn a_bursts_memory_is_reused_and_then_freed_with_the_loop() {
    let whole_life = measure(|| {
        let event_loop = virtual_loop();
        let burst = || {
            event_loop.enter(|| (0..10_000).for_each(|n| drop(spawn(sleep(ms(n % 50))))));
            event_loop.run();
        };
        let first = measure(burst);
        let later = measure(|| (0..5).for_each(|_| burst()));
        assert!(later.growth < first.growth / 20, "{first:?} and then {later:?}");
    });
    // The registry of loops may keep a node.
    assert!(whole_life.growth < 4_096, "{whole_life:?}");
}

/// Holds `mutex` while a new task asks for it, and returns once that task has had it.
async fn contend_for(mutex: &Arc<Mutex<()>>) {
    let (guard, mutex) = (mutex.lock().await, mutex.clone());
    let rival = spawn_at(Priority::Input, async move { drop(mutex.lock().await) });
    yield_now().await;
    drop(guard);
    rival.await.unwrap();
}

#[test]
fn a_lock_forgets_the_tasks_that_have_used_it() {
    static POOL: Semaphore = Semaphore::new(2);
    let (event_loop, mutex) = (virtual_loop(), Arc::new(Mutex::new(())));
    let _kept = POOL.try_acquire();
    let rounds = || {
        for _ in 0..1_000 {
            let mutex = mutex.clone();
            // Nobody waits for the pool, and somebody does for the mutex.
            let user = async move { drop((POOL.acquire().await, contend_for(&mutex).await)) };
            event_loop.enter(|| spawn(user));
            event_loop.run();
        }
    };
    rounds();
    let usage = measure(rounds);
    assert!(usage.growth < 4_096, "{usage:?}");
}

#[test]
fn a_task_forgets_the_locks_that_it_has_used() {
    let event_loop = virtual_loop();
    let usage = measure(|| {
        event_loop.enter(|| {
            spawn(async {
                for _ in 0..1_000 {
                    contend_for(&Arc::new(Mutex::new(()))).await;
                }
                pending::<()>().await;
            })
        });
        event_loop.block_on(sleep(ms(1)));
    });
    assert!(usage.growth < 32_768, "{usage:?}");
}

#[test]
fn a_queue_that_has_emptied_keeps_no_room_for_its_burst() {
    let event_loop = virtual_loop();
    let burst = || {
        let queue = event_loop.enter(|| TaskQueue::new("queue", Priority::Background));
        (0..1_000).for_each(|_| drop(queue.post_task(|| {})));
        event_loop.run();
        queue
    };
    let mut queues = vec![burst()];
    let usage = measure(|| queues.extend((0..10).map(|_| burst())));
    assert!(usage.growth < 32_768, "{usage:?}");
}

#[test]
fn a_lock_whose_line_has_emptied_keeps_no_room_for_it() {
    let burst = || {
        let pool = Arc::new(Semaphore::new(0));
        let mut waiters: Vec<_> = (0..1_000).map(|_| pool.clone().acquire_owned()).collect();
        waiters.iter_mut().for_each(|waiter| assert!(waiter.now_or_never().is_none()));
        pool
    };
    let mut pools = Vec::new();
    let usage = measure(|| pools.extend((0..10).map(|_| burst())));
    assert!(usage.growth < 32_768, "{usage:?}");
}

#[test]
fn a_task_and_the_locks_that_it_has_left_forget_each_other_while_both_live() {
    let event_loop = virtual_loop();
    let locks: Arc<[_]> = (0..300).map(|_| Arc::new(Mutex::new(()))).collect();
    let tour = || {
        let locks = locks.clone();
        let visit_each = async move {
            for lock in locks.iter() {
                contend_for(lock).await;
            }
            pending::<()>().await;
        };
        event_loop.enter(|| spawn(visit_each));
        event_loop.block_on(sleep(ms(1)));
    };
    tour();
    let usage = measure(|| (0..10).for_each(|_| tour()));
    assert!(usage.growth < 65_536, "{usage:?}");
}
