//! `Duration::MAX` is a legal delay everywhere, and means never.

use std::time::Duration;

use frameloop::Priority::{Background, UserVisible};
use frameloop::idle::{next_idle, request_idle_callback_with_timeout};
use frameloop::scheduler::{AbortSignal, TaskBuilder};
use frameloop::time::{
    Instant, advance, interval, set_interval, set_timeout, sleep, sleep_until, timeout,
};
use frameloop::{Builder, Profile, TurnStatus, frame, post_task, spawn};
use frameloop_tests::support::{ms, strict_builder, virtual_loop};
use futures_lite::future::poll_once;

use crate::rig::{busy, real_builder, timeline_of};

const NEVER: Duration = Duration::MAX;

fn builders() -> [Builder; 4] {
    [
        strict_builder(),
        strict_builder().profile(Profile::Node),
        real_builder(),
        real_builder().spin_before_deadlines(NEVER),
    ]
}

#[test]
fn no_timer_with_the_longest_delay_fires() {
    for builder in builders() {
        builder.build().unwrap().block_on(async {
            set_timeout(NEVER, || unreachable!());
            set_interval(NEVER, || unreachable!());
            let posted = TaskBuilder::new().delay(NEVER).post_task::<()>(|| unreachable!());
            let spawned = TaskBuilder::new().delay(NEVER).spawn(async {});
            let signal = AbortSignal::timeout(NEVER);
            let mut reset = sleep(ms(1));
            poll_once(&mut reset).await;
            reset.reset(Instant::now() + NEVER);

            assert!(timeout(ms(1), sleep(NEVER)).await.is_err());
            assert!(timeout(ms(1), sleep_until(Instant::now() + NEVER)).await.is_err());
            assert!(timeout(ms(1), interval(NEVER).tick()).await.is_err());
            assert!(timeout(ms(1), reset).await.is_err());
            assert!(timeout(ms(1), posted).await.is_err());
            assert!(!spawned.is_finished() && !signal.is_aborted());
        });
    }
}

#[test]
fn the_longest_time_limit_never_runs_out() {
    for builder in builders() {
        builder.build().unwrap().block_on(async {
            request_idle_callback_with_timeout(NEVER, |deadline| assert!(!deadline.did_timeout()));
            assert!(!next_idle().await.did_timeout());
            assert_eq!(timeout(NEVER, sleep(ms(1))).await, Ok(()));
        });
    }
}

#[test]
fn a_turn_takes_the_longest_timeout() {
    for builder in builders() {
        let event_loop = builder.build().unwrap();
        let task = event_loop.enter(|| spawn(sleep(ms(1))));
        while event_loop.turn(NEVER) != TurnStatus::Finished {}
        assert!(task.is_finished());
    }
}

#[test]
fn the_longest_starvation_limit_is_strict_order() {
    let order = timeline_of(strict_builder().starvation_limit(Some(NEVER)), |t| {
        busy(UserVisible, 3, 1_000_000);
        post_task(Background, t.marks("low"));
    });
    assert_eq!(order, ["low@3000000"]);
}

#[test]
fn a_hidden_loop_takes_the_longest_delay() {
    virtual_loop().block_on(async {
        frame::set_visibility(frame::Visibility::Hidden);
        set_timeout(NEVER, || unreachable!());
        sleep(ms(5_000)).await;
    });
}

#[test]
fn timers_and_frames_still_work_after_the_longest_advance() {
    virtual_loop().block_on(async {
        set_timeout(NEVER, || unreachable!());
        advance(NEVER);
        let start = Instant::now();
        sleep(ms(5)).await;
        assert_eq!(start.elapsed(), ms(5));
        assert!(frame::next_frame().await.timestamp() > start);
    });
}

#[test]
fn advancing_to_the_end_of_the_clock_neither_panics_nor_reaches_never() {
    virtual_loop().block_on(async {
        set_timeout(NEVER, || unreachable!());
        for _ in 0..10 {
            advance(NEVER);
            assert_eq!(spawn(async { 7 }).await, Ok(7));
        }
    });
}

#[test]
fn instant_arithmetic_saturates() {
    let now = Instant::now();
    let (earliest, latest) = (now - NEVER, now + NEVER);
    assert!(earliest < now && now < latest);
    assert_eq!((earliest - NEVER, latest + NEVER), (earliest, latest));
    assert_eq!(earliest - latest, Duration::ZERO);
    assert!(earliest.to_std() < latest.to_std());
    assert_eq!(Instant::from_std(now.to_std()), now);
}
