//! The virtual clock jumps, is advanced by hand, and creeps only under a spinning loop.

use std::time::Duration;

use frameloop::idle::next_idle;
use frameloop::scheduler::should_yield;
use frameloop::time::{Instant, advance, interval, set_timeout};
use frameloop::{spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};

use crate::rig::{Gate, timeline};

#[test]
fn an_hour_of_ticks_lands_on_exact_times() {
    virtual_loop().block_on(async {
        let (start, mut ticks) = (Instant::now(), interval(Duration::from_secs(1)));
        for second in 1..=3600 {
            ticks.tick().await;
            assert_eq!(start.elapsed(), Duration::from_secs(second));
        }
    });
}

#[test]
fn advancing_inside_a_task_runs_nothing_until_the_task_ends() {
    let order = timeline(|t| {
        set_timeout(ms(5), t.marks("timer"));
        let done = t.marks("task");
        spawn(async move {
            advance(ms(8));
            done();
        });
    });
    assert_eq!(order, ["task@8", "timer@8"]);
}

#[test]
fn the_clock_stands_still_through_ten_thousand_turns() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        for _ in 0..10_000 {
            yield_now().await;
        }
        assert_eq!(Instant::now(), start);
    });
}

#[test]
fn a_busy_loop_beside_a_timer_ends_after_the_same_turns_every_time() {
    let spin = || {
        virtual_loop().block_on(async {
            let (start, fired, mut turns) = (Instant::now(), Gate::default(), 0);
            set_timeout(ms(100), fired.opener());
            while !fired.is_open() {
                turns += 1;
                yield_now().await;
            }
            (turns, start.elapsed())
        })
    };
    let (turns, elapsed) = spin();
    assert!(elapsed >= ms(100));
    assert_eq!(spin(), (turns, elapsed));
}

#[test]
fn spinning_on_a_budget_ends() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        while !should_yield() {}
        assert!(start.elapsed() >= ms(5));
        let deadline = next_idle().await;
        while !deadline.time_remaining().is_zero() {}
        assert!(start.elapsed() >= ms(55));
    });
}

#[test]
fn sliced_work_moves_the_clock_by_about_what_it_really_takes() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        for _ in 0..1_000_000 {
            frameloop::scheduler::yield_if_needed().await;
            assert!(start.elapsed() < ms(500));
        }
        for _ in 0..200_000 {
            yield_now().await;
        }
        assert!(start.elapsed() < ms(500), "{:?}", start.elapsed());
    });
}

#[test]
fn a_zero_interval_lets_a_long_sleep_end() {
    virtual_loop().block_on(async {
        let (start, mut ticks) = (Instant::now(), interval(ms(0)));
        for _ in 0..300_000 {
            ticks.tick().await;
        }
        assert!(start.elapsed() > ms(60_000), "{:?}", start.elapsed());
    });
}
