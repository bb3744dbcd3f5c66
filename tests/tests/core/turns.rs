//! `turn`, for a caller that owns the outer loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use frameloop::Priority::UserVisible;
use frameloop::TurnStatus::{Finished, Quit, Ready, Waiting};
use frameloop::frame::request_animation_frame;
use frameloop::idle::request_idle_callback;
use frameloop::time::{Instant, set_timeout};
use frameloop::{post_task, quit, spawn};
use frameloop_tests::support::{Log, ms, strict_builder, virtual_loop};

use crate::rig::{Gate, hold};

#[test]
fn a_turn_runs_one_task_and_says_how_things_stand() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    event_loop.enter(|| {
        post_task(UserVisible, log.says("first"));
        post_task(UserVisible, quit);
        post_task(UserVisible, log.says("third"));
        set_timeout(ms(10), log.says("timer"));
    });
    for timeout in [0, 0, 0, 4, 100, 100] {
        log.push(format!("{:?}", event_loop.turn(ms(timeout))));
    }
    let expected = format!(
        "first {Ready:?} {Quit:?} third {Waiting:?} {Waiting:?} {Ready:?} timer {Finished:?}"
    );
    assert_eq!(log.take().join(" "), expected);
}

#[test]
fn a_turn_waits_no_longer_than_its_timeout_or_the_next_deadline() {
    let event_loop = virtual_loop();
    let start = event_loop.enter(|| {
        set_timeout(ms(10), || {});
        Instant::now()
    });
    assert_eq!(event_loop.next_deadline(), Some(start + ms(10)));
    for (timeout, elapsed) in [(0, 0), (4, 4), (100, 10)] {
        event_loop.turn(ms(timeout));
        assert_eq!(event_loop.enter(|| start.elapsed()), ms(elapsed));
    }
}

#[test]
fn local_work_added_between_turns_signals_the_host() {
    let signalled = Arc::new(AtomicBool::new(false));
    let flag = signalled.clone();
    let builder = strict_builder().on_wake(move || flag.store(true, Ordering::SeqCst));
    let (event_loop, gate) = (builder.build().unwrap(), Gate::default());
    let parked = event_loop.enter(|| {
        spawn(gate.clone().opened());
        spawn(hold(()))
    });
    let additions: [&dyn Fn(); 4] = [
        &|| event_loop.enter(|| post_task(UserVisible, || {})),
        &|| event_loop.enter(|| drop(request_idle_callback(|_| {}))),
        &|| gate.open(),
        &|| parked.abort(),
    ];
    for add_work in additions {
        while event_loop.turn(Duration::ZERO) == Ready {}
        signalled.store(false, Ordering::SeqCst);
        add_work();
        while !signalled.load(Ordering::SeqCst) {
            std::thread::yield_now();
        }
        assert_eq!(event_loop.next_deadline(), Some(event_loop.enter(Instant::now)));
    }
}

#[test]
fn a_frame_runs_in_a_turn_that_has_no_task() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let drawn = log.says("frame");
    event_loop.enter(|| request_animation_frame(move |_| drawn()));
    assert_eq!([(); 2].map(|()| event_loop.turn(ms(100))), [Ready, Finished]);
    assert_eq!(log.take(), ["frame"]);
}
