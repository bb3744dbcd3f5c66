//! Memory follows what is pending, not what has happened.

use std::future::{pending, poll_fn};
use std::task::Poll;

use frameloop::time::{Instant, set_timeout, sleep};
use frameloop::{spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::future::poll_once;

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
