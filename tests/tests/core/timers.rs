//! Timers on virtual time: exact deadlines, the web's rules, and cancelling.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::CallbackHandle;
use frameloop::Priority::UserVisible;
use frameloop::frame::{Visibility, set_visibility};
use frameloop::time::{
    Instant, advance, interval, set_interval, set_timeout, sleep, sleep_until, timeout,
};
use frameloop::{post_task, spawn};
use frameloop_tests::support::{ms, virtual_loop};
use futures_lite::future::poll_once;

use crate::rig::{Timeline, on_another_thread, timeline};

fn nest(t: &Timeline, depth: u32) {
    if depth > 0 {
        let t = t.clone();
        set_timeout(ms(0), move || {
            t.mark("");
            nest(&t, depth - 1);
        });
    }
}

fn tick_until(t: &Timeline, period: u64, end: u64) {
    let ticking = set_interval(ms(period), t.marks("tick"));
    spawn(async move {
        sleep(ms(end)).await;
        ticking.cancel();
    });
}

#[test]
fn timers_fire_by_deadline_and_then_in_the_order_they_were_set() {
    let order = timeline(|t| {
        for (delay, name) in [(20, "d"), (10, "b"), (10, "c"), (1, "a"), (86_400_000, "e")] {
            set_timeout(ms(delay), t.marks(name));
        }
    });
    assert_eq!(order, ["a@1", "b@10", "c@10", "d@20", "e@86400000"]);
}

#[test]
fn overdue_timers_keep_the_order_of_their_deadlines() {
    let order = timeline(|t| {
        for (nanos, name) in [(9_000_000, "c"), (1_000_002, "b"), (1_000_001, "a")] {
            set_timeout(Duration::from_nanos(nanos), t.marks(name));
        }
        advance(ms(50));
    });
    assert_eq!(order, ["a@50", "b@50", "c@50"]);
}

#[test]
fn zero_timers_on_a_frozen_clock_fire_in_order() {
    let order = timeline(|t| {
        for name in ["timer 1", "timer 2"] {
            set_timeout(ms(0), t.marks(name));
        }
        for name in ["sleep 1", "sleep 2"] {
            let woken = t.marks(name);
            spawn(async move {
                sleep_until(Instant::now()).await;
                woken();
            });
        }
    });
    assert_eq!(order, ["timer 1@0", "timer 2@0", "sleep 1@0", "sleep 2@0"]);
}

#[test]
fn cancelling_the_earliest_timer_keeps_the_later_one() {
    let order = timeline(|t| {
        let first = set_timeout(ms(2_000), t.marks("first"));
        drop(set_timeout(ms(3_000), t.marks("second")));
        first.cancel();
    });
    assert_eq!(order, ["second@3000"]);
}

#[test]
fn cancelling_stops_a_timer_whose_task_is_queued_already() {
    let order = timeline(|t| {
        let victim = Rc::new(OnceCell::<CallbackHandle>::new());
        let doomed = victim.clone();
        set_timeout(ms(5), move || doomed.get().unwrap().cancel());
        victim.set(set_timeout(ms(5), t.marks("cancelled"))).unwrap();
        set_timeout(ms(5), t.marks("kept"));
    });
    assert_eq!(order, ["kept@5"]);
}

#[test]
fn cancelling_a_finished_timer_never_hits_its_successors() {
    let order = timeline(|t| {
        let (old, t) = (set_timeout(ms(1), || {}), t.clone());
        set_timeout(ms(2), move || {
            set_timeout(ms(1), t.marks("new"));
            post_task(UserVisible, t.marks("task"));
            old.cancel();
            old.cancel();
        });
    });
    assert_eq!(order, ["task@2", "new@3"]);
}

#[test]
fn the_seventh_nested_timer_is_clamped_to_4_ms() {
    assert_eq!(timeline(|t| nest(t, 8)), ["@0", "@0", "@0", "@0", "@0", "@0", "@4", "@8"]);
}

#[test]
fn a_task_between_timers_ends_the_nesting() {
    fn hop(t: Timeline, left: u32) {
        match left {
            0 => t.mark("done"),
            _ => drop(set_timeout(ms(0), move || post_task(UserVisible, move || hop(t, left - 1)))),
        }
    }
    assert_eq!(timeline(|t| hop(t.clone(), 20)), ["done@0"]);
}

#[test]
fn an_intervals_repeats_count_as_nesting() {
    let order = timeline(|t| tick_until(t, 1, 15)).join(" ").replace("tick", "");
    assert_eq!(order, "@1 @2 @3 @4 @5 @6 @10 @14");
}

#[test]
fn a_zero_timer_that_rearms_for_ever_lets_other_work_and_quit_through() {
    let order = timeline(|t| {
        set_interval(ms(0), || {});
        post_task(frameloop::Priority::Background, t.marks("background"));
        set_timeout(ms(30), frameloop::quit);
    });
    assert_eq!(order, ["background@0"]);
}

#[test]
fn sleep_is_never_clamped() {
    let order = timeline(|t| {
        let done = t.marks("done");
        spawn(async move {
            for _ in 0..20 {
                sleep(Duration::from_micros(10)).await;
            }
            done();
        });
    });
    assert_eq!(order, ["done@0.2"]);
}

#[test]
fn hiding_throttles_web_timers_but_not_sleep() {
    let order = timeline(|t| {
        set_visibility(Visibility::Hidden);
        set_timeout(ms(10), t.marks("timer"));
        set_timeout(ms(1_001), t.marks("later timer"));
        let woken = t.marks("sleep");
        spawn(async move {
            sleep(ms(10)).await;
            woken();
        });
    });
    assert_eq!(order, ["sleep@10", "timer@1000", "later timer@2000"]);
}

#[test]
fn set_interval_does_not_replay_missed_ticks() {
    let order = timeline(|t| {
        tick_until(t, 10, 25);
        advance(Duration::from_secs(6 * 3600) + ms(3));
    });
    assert_eq!(order, ["tick@21600003", "tick@21600010", "tick@21600020"]);
}

#[test]
fn interval_does_not_replay_missed_ticks() {
    let order = timeline(|t| {
        let (mut ticks, tick) = (interval(ms(10)), t.marks("tick"));
        advance(Duration::from_secs(6 * 3600) + ms(3));
        spawn(async move {
            for _ in 0..3 {
                ticks.tick().await;
                tick();
            }
        });
    });
    assert_eq!(order, ["tick@21600003", "tick@21600010", "tick@21600020"]);
}

#[test]
fn timeout_gives_the_output_or_says_that_time_ran_out() {
    virtual_loop().block_on(async {
        let start = Instant::now();
        assert_eq!(timeout(ms(10), sleep(ms(3))).await, Ok(()));
        assert!(timeout(ms(10), sleep(ms(30))).await.is_err());
        assert_eq!(timeout(ms(10), sleep(ms(10))).await, Ok(()));
        assert_eq!(start.elapsed(), ms(23));
    });
}

#[test]
fn a_sleep_can_be_reset_either_way_and_after_it_has_ended() {
    virtual_loop().block_on(async {
        let (start, mut timer) = (Instant::now(), sleep(ms(50)));
        for deadline in [10, 70] {
            poll_once(&mut timer).await;
            timer.reset(start + ms(deadline));
            (&mut timer).await;
            assert_eq!(start.elapsed(), ms(deadline));
        }
    });
}

#[test]
fn a_sleep_wakes_the_task_that_polled_it_last() {
    virtual_loop().block_on(async {
        let (start, mut timer) = (Instant::now(), sleep(ms(5)));
        poll_once(&mut timer).await;
        spawn(timer).await.unwrap();
        assert_eq!(start.elapsed(), ms(5));
    });
}

#[test]
fn dropping_a_sleep_on_any_thread_cancels_it() {
    let event_loop = virtual_loop();
    let start = event_loop.block_on(async {
        let (mut here, mut there) = (sleep(ms(50)), sleep(ms(60)));
        poll_once(&mut here).await;
        poll_once(&mut there).await;
        on_another_thread(|| drop(there));
        Instant::now()
    });
    event_loop.run();
    assert_eq!(event_loop.enter(Instant::now), start);
    assert_eq!(event_loop.next_deadline(), None);
}
