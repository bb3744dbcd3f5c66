//! Loops side by side, and one after another.

use std::thread;
use std::time::Duration;

use frameloop::Priority::UserVisible;
use frameloop::time::{Instant, advance, sleep};
use frameloop::{EventLoop, post_task, spawn};
use frameloop_tests::support::{Log, ms, virtual_loop};

use crate::rig::{Gate, own_waker, real_loop};

#[test]
fn loops_on_two_threads_pass_messages_back_and_forth() {
    let ((ping, pings), (pong, pongs)) = (async_channel::bounded(1), async_channel::bounded(1));
    let echo = thread::spawn(move || {
        real_loop().block_on(async {
            while let Ok(n) = pings.recv().await {
                pong.send(n + 1).await.unwrap();
            }
        });
    });
    real_loop().block_on(async move {
        for n in 0..1_000 {
            ping.send(n).await.unwrap();
            assert_eq!(pongs.recv().await, Ok(n + 1));
        }
    });
    echo.join().unwrap();
}

#[test]
fn two_loops_on_one_thread_keep_their_own_work_and_clocks() {
    let (loops, log) = ([virtual_loop(), virtual_loop()], Log::default());
    loops[0].enter(|| post_task(UserVisible, log.says("first")));
    let start = loops[1].enter(|| {
        post_task(UserVisible, log.says("second"));
        Instant::now()
    });
    loops[0].enter(|| advance(ms(500)));
    loops[1].run();
    assert_eq!(log.take(), ["second"]);
    assert_eq!(loops[1].enter(Instant::now), start);
}

#[test]
fn a_wake_from_inside_one_loop_reaches_another_on_the_same_thread() {
    let (sleeper, waker, gate) = (virtual_loop(), virtual_loop(), Gate::default());
    let task = sleeper.enter(|| spawn(gate.clone().opened()));
    sleeper.turn(Duration::ZERO);
    waker.block_on(async { gate.open() });
    assert!(!task.is_finished());
    assert_eq!(sleeper.block_on(task), Ok(()));
}

#[test]
fn a_dropped_loops_waker_does_not_poll_its_successors_task() {
    let stale = virtual_loop().block_on(own_waker());
    let (mut polls, mut timer) = (0, sleep(ms(5)));
    virtual_loop().block_on(std::future::poll_fn(|cx| {
        polls += 1;
        stale.wake_by_ref();
        std::pin::Pin::new(&mut timer).poll(cx)
    }));
    assert_eq!(polls, 2);
}

#[test]
fn a_loop_may_be_dropped_inside_another() {
    let (inner, log): (EventLoop, _) = (virtual_loop(), Log::default());
    inner.enter(|| spawn(crate::rig::hold(crate::rig::on_drop(log.says("dropped")))));
    virtual_loop().block_on(async {
        drop(inner);
        assert_eq!(spawn(async { 7 }).await, Ok(7));
    });
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn a_future_made_outside_binds_to_the_loop_that_polls_it() {
    let event_loop = virtual_loop();
    event_loop.enter(|| advance(ms(60_000)));
    let start = event_loop.enter(Instant::now);
    event_loop.block_on(sleep(ms(5)));
    assert_eq!(event_loop.enter(|| start.elapsed()), ms(5));
}
