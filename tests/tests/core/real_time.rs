//! Timers and frames on the OS clock. Only lower bounds and counts are asserted, so load cannot break these.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use frameloop::frame::{next_frame, request_animation_frame, set_frame_rate};
use frameloop::time::{self, set_timeout, sleep};
use frameloop::{EventLoop, TurnStatus, spawn, yield_now};
use frameloop_tests::support::{ms, spin};
use futures_lite::future::poll_once;

use crate::rig::{Gate, real_builder, real_loop};

async fn yield_forever() {
    loop {
        yield_now().await;
    }
}

fn assert_never_early(event_loop: &EventLoop) {
    event_loop.block_on(async {
        for round in 0..50 {
            // The loop's own idea of the time is stale after this.
            spin(Duration::from_micros(round * 397 % 1_300));
            let (start, fired) = (Instant::now(), Gate::default());
            if round % 2 == 0 {
                sleep(ms(1)).await;
            } else {
                set_timeout(ms(1), fired.opener());
                fired.opened().await;
            }
            assert!(start.elapsed() >= ms(1), "round {round} took {:?}", start.elapsed());
        }
    });
}

#[test]
fn no_timer_is_early_in_a_sleeping_loop() {
    assert_never_early(&real_loop());
}

#[test]
fn no_timer_is_early_in_a_busy_loop() {
    let event_loop = real_loop();
    event_loop.enter(|| spawn(yield_forever()));
    assert_never_early(&event_loop);
}

#[test]
fn no_timer_is_early_in_precise_mode() {
    let builder = real_builder().spin_before_deadlines(Duration::from_micros(200));
    assert_never_early(&builder.build().unwrap());
}

fn assert_no_frame_is_early(event_loop: &EventLoop) {
    event_loop.block_on(async {
        for _ in 0..50 {
            let frame = next_frame().await;
            assert!(time::Instant::now() >= frame.timestamp());

            let (sender, receiver) = async_channel::bounded(1);
            request_animation_frame(move |frame| {
                sender.try_send((time::Instant::now(), frame.timestamp())).unwrap();
            });
            let (ran, tick) = receiver.recv().await.unwrap();
            assert!(ran >= tick);
        }
    });
}

#[test]
fn no_frame_is_early_in_precise_mode() {
    let builder = real_builder().spin_before_deadlines(ms(1)).frame_rate(500.0);
    assert_no_frame_is_early(&builder.build().unwrap());
}

#[test]
fn no_frame_is_early_in_a_busy_loop() {
    let event_loop = real_builder().frame_rate(500.0).build().unwrap();
    event_loop.enter(|| spawn(yield_forever()));
    assert_no_frame_is_early(&event_loop);
}

#[test]
fn a_frame_gets_ready_ahead_of_its_tick() {
    let event_loop = real_builder().frame_rate(20.0).build().unwrap();
    let tick = Rc::new(Cell::new(None));
    let seen = tick.clone();
    event_loop.enter(|| request_animation_frame(move |frame| seen.set(Some(frame.timestamp()))));
    let (deadline, asked_at) = (event_loop.next_deadline().unwrap(), time::Instant::now());
    event_loop.run();
    // If the deadline had passed, it was reported as the present.
    assert!(deadline < tick.get().unwrap() || deadline <= asked_at);
}

#[test]
fn a_change_of_rate_just_before_a_tick_repeats_no_timestamp() {
    real_loop().block_on(async {
        for _ in 0..20 {
            set_frame_rate(200.0).unwrap();
            let last = next_frame().await;
            yield_now().await;
            let mut next = next_frame();
            assert!(poll_once(&mut next).await.is_none());
            let change_at = last.timestamp() + last.interval() - Duration::from_micros(30);
            while time::Instant::now() < change_at {}
            set_frame_rate(100.0).unwrap();
            assert!(next.await.timestamp() > last.timestamp());
        }
    });
}

#[test]
fn sleeps_shorter_than_a_millisecond_do_not_spin() {
    let event_loop = real_loop();
    event_loop.enter(|| {
        spawn(async {
            for _ in 0..100 {
                sleep(Duration::from_micros(900)).await;
            }
        })
    });
    // A turn waits once at most.
    let turns = std::iter::repeat_with(|| event_loop.turn(Duration::MAX));
    let turns = turns.take_while(|&status| status != TurnStatus::Finished).count();
    assert!((100..300).contains(&turns), "{turns} turns");
}

#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn a_storm_of_signals_neither_restarts_a_timer_nor_fires_it_early() {
    use std::os::unix::thread::JoinHandleExt;

    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: the handler does nothing, and no other test of this binary uses the signal.
    unsafe { libc::signal(libc::SIGUSR1, ignore as *const () as libc::sighandler_t) };
    let sleeper = std::thread::spawn(|| {
        let start = Instant::now();
        real_loop().block_on(sleep(ms(50)));
        start.elapsed()
    });
    // A wait that started over at each signal would outlast them all.
    let mut signals_left = 60_000;
    while !sleeper.is_finished() && signals_left > 0 {
        // SAFETY: the thread has not been joined, so its id is valid.
        unsafe { libc::pthread_kill(sleeper.as_pthread_t(), libc::SIGUSR1) };
        std::thread::sleep(ms(1));
        signals_left -= 1;
    }
    assert!(signals_left > 0);
    assert!(sleeper.join().unwrap() >= ms(50));
}
