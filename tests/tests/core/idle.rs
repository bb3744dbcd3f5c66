//! Idle work: when it runs, and for how long.

use frameloop::Priority::{Background, Idle, UserVisible};
use frameloop::frame::request_animation_frame;
use frameloop::idle::{IdleDeadline, request_idle_callback, request_idle_callback_with_timeout};
use frameloop::time::{advance, set_timeout, sleep};
use frameloop::{post_task, spawn};
use frameloop_tests::support::ms;

use crate::rig::{Timeline, busy, real_loop, timeline};

fn reports(t: &Timeline) -> impl Fn(IdleDeadline) + use<> {
    let t = t.clone();
    move |deadline| {
        let cause = if deadline.did_timeout() { "timed out" } else { "idle" };
        t.mark(format!("{cause} with {:?}", deadline.time_remaining()));
    }
}

fn repeat(times: u32, f: impl Fn() + 'static) {
    if times > 0 {
        request_idle_callback(move |_| {
            f();
            repeat(times - 1, f);
        });
    }
}

#[test]
fn an_idle_callback_waits_until_nothing_else_is_runnable() {
    let order = timeline(|t| {
        request_idle_callback(reports(t));
        busy(Background, 30, 10);
    });
    assert_eq!(order, ["idle with 50ms@300"]);
}

#[test]
fn idle_tasks_and_idle_callbacks_share_one_order_of_age() {
    let order = timeline(|t| {
        post_task(Idle, t.marks("task 1"));
        request_idle_callback(t.marks_with("callback 2"));
        post_task(Idle, t.marks("task 3"));
        request_idle_callback(t.marks_with("callback 4"));
    });
    assert_eq!(order, ["task 1@0", "callback 2@0", "task 3@0", "callback 4@0"]);
}

#[test]
fn a_task_goes_between_two_callbacks_of_one_period() {
    let order = timeline(|t| {
        let task = t.marks("task");
        request_idle_callback(|_| {
            advance(ms(10));
            post_task(Background, task);
        });
        request_idle_callback(reports(t));
    });
    assert_eq!(order, ["task@10", "idle with 40ms@10"]);
}

#[test]
fn a_callback_that_requests_itself_waits_for_the_periods_deadline() {
    assert_eq!(timeline(|t| repeat(3, t.marks("idle"))), ["idle@0", "idle@50", "idle@100"]);
}

#[test]
fn a_timer_ends_the_period_early() {
    let order = timeline(|t| {
        repeat(3, t.marks("idle"));
        set_timeout(ms(10), t.marks("timer"));
    });
    assert_eq!(order, ["idle@0", "timer@10", "idle@10", "idle@60"]);
}

#[test]
fn a_sleep_ends_beside_a_callback_that_requests_itself_for_ever() {
    real_loop().block_on(async {
        repeat(u32::MAX, || {});
        spawn(sleep(ms(5))).await.unwrap();
    });
}

#[test]
fn the_deadline_is_live_and_bounded_by_the_next_frame_and_timer() {
    let order = timeline(|t| {
        let report = reports(t);
        request_idle_callback(move |deadline| {
            report(deadline.clone());
            request_animation_frame(|_| {});
            report(deadline.clone());
            set_timeout(ms(8), || {});
            report(deadline.clone());
            advance(ms(9));
            report(deadline);
        });
    });
    assert_eq!(
        order,
        ["idle with 50ms@0", "idle with 20ms@0", "idle with 8ms@0", "idle with 0ns@9"]
    );
}

#[test]
fn a_callback_that_overruns_sends_the_next_to_a_new_period() {
    let order = timeline(|t| {
        request_idle_callback(|_| advance(ms(70)));
        request_idle_callback(reports(t));
    });
    assert_eq!(order, ["idle with 50ms@70"]);
}

#[test]
fn a_timeout_runs_the_callback_once_in_a_busy_loop() {
    let order = timeline(|t| {
        busy(UserVisible, 10, 10);
        request_idle_callback_with_timeout(ms(25), reports(t));
    });
    assert_eq!(order, ["timed out with 0ns@40"]);
}

#[test]
fn a_callback_that_ran_or_was_cancelled_does_not_time_out() {
    let order = timeline(|t| {
        request_idle_callback_with_timeout(ms(5), reports(t)).cancel();
        request_idle_callback_with_timeout(ms(25), reports(t));
    });
    assert_eq!(order, ["idle with 50ms@0"]);
}
