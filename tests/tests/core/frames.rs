//! When a frame runs, among tasks and on the vsync grid.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::Priority::{Control, Input, UserBlocking, UserVisible};
use frameloop::frame::{Frame, next_frame, request_animation_frame, set_frame_rate};
use frameloop::time::{Instant, advance, set_timeout, sleep};
use frameloop::{post_task, spawn, yield_now};
use frameloop_tests::support::{ms, virtual_loop};

use crate::rig::{Timeline, busy, timeline};

fn describe(t: &Timeline, frame: Frame) {
    t.mark(format!("tick {} missed {}", t.millis(frame.timestamp()), frame.missed()));
}

/// Draws one frame for each of `costs`, which take that many milliseconds.
fn animate(t: &Timeline, costs: &'static [u64]) {
    let Some((&cost, rest)) = costs.split_first() else { return };
    let t = t.clone();
    request_animation_frame(move |frame| {
        describe(&t, frame);
        animate(&t, rest);
        advance(ms(cost));
    });
}

#[test]
fn a_due_frame_runs_right_after_the_current_task() {
    let order = timeline(|t| {
        busy(UserBlocking, 20, 3);
        request_animation_frame(t.marks_with("frame"));
    });
    assert_eq!(order, ["frame@21"]);
}

#[test]
fn only_control_and_input_go_ahead_of_a_due_frame() {
    let order = timeline(|t| {
        request_animation_frame(t.marks_with("frame"));
        let t = t.clone();
        post_task(UserVisible, move || {
            advance(ms(25));
            post_task(UserBlocking, t.marks("user-blocking"));
            post_task(Input, t.marks("input"));
            post_task(Control, t.marks("control"));
        });
    });
    assert_eq!(order, ["control@25", "input@25", "frame@25", "user-blocking@25"]);
}

#[test]
fn urgent_tasks_delay_a_frame_by_one_interval_at_most() {
    for priority in [Control, Input] {
        let order = timeline(|t| {
            busy(priority, 200, 1);
            request_animation_frame(t.marks_with("frame"));
        });
        assert_eq!(order, ["frame@40"]);
    }
}

#[test]
fn waiting_tasks_get_a_quarter_of_an_interval_between_slow_frames() {
    let order = timeline(|t| {
        busy(UserVisible, 100, 1);
        animate(t, &[30, 30, 0]);
    });
    assert_eq!(order, ["tick 20 missed 0@20", "tick 40 missed 0@55", "tick 80 missed 1@90"]);
}

#[test]
fn slow_frames_follow_each_other_at_once_if_no_task_waits() {
    let order = timeline(|t| animate(t, &[30, 0]));
    assert_eq!(order, ["tick 20 missed 0@20", "tick 40 missed 0@50"]);
}

#[test]
fn slow_frames_cannot_starve_a_timer() {
    let order = timeline(|t| {
        animate(t, &[30, 0]);
        set_timeout(ms(25), t.marks("timer"));
    });
    assert_eq!(order, ["tick 20 missed 0@20", "timer@50", "tick 40 missed 0@50"]);
}

#[test]
fn ticks_lie_on_a_fixed_grid_whenever_a_frame_is_requested() {
    let order = timeline(|t| {
        for delay in [7, 33, 1_019] {
            let t = t.clone();
            set_timeout(ms(delay), move || animate(&t, &[0]));
        }
    });
    assert_eq!(order, ["tick 20 missed 0@20", "tick 40 missed 0@40", "tick 1020 missed 0@1020"]);
}

#[test]
fn a_late_wake_up_gives_one_frame_and_counts_the_missed_ones() {
    let order = timeline(|t| {
        animate(t, &[0, 0]);
        advance(ms(95));
    });
    assert_eq!(order, ["tick 80 missed 3@95", "tick 100 missed 0@100"]);
}

#[test]
fn six_hours_of_suspension_give_one_frame_and_then_the_usual_cadence() {
    let order = timeline(|t| {
        animate(t, &[0, 0, 0]);
        advance(Duration::from_secs(6 * 3600));
    });
    let expected = [
        "tick 21600000 missed 1079999@21600000",
        "tick 21600020 missed 0@21600020",
        "tick 21600040 missed 0@21600040",
    ];
    assert_eq!(order, expected);
}

#[test]
fn the_default_rate_is_sixty_frames_a_second_without_drift() {
    virtual_loop().block_on(async {
        let first = next_frame().await;
        for _ in 1..600 {
            next_frame().await;
        }
        assert_eq!(next_frame().await.timestamp() - first.timestamp(), Duration::from_secs(10));
    });
}

#[test]
fn the_rate_can_change_while_running() {
    let order = timeline(|t| {
        animate(t, &[0, 0, 0]);
        set_timeout(ms(22), || set_frame_rate(200.0).unwrap());
    });
    assert_eq!(order, ["tick 20 missed 0@20", "tick 25 missed 0@25", "tick 30 missed 0@30"]);
}

#[test]
fn every_callback_of_a_frame_gets_one_timestamp() {
    let order = timeline(|t| {
        animate(t, &[4]);
        animate(t, &[4]);
    });
    assert_eq!(order, ["tick 20 missed 0@20", "tick 20 missed 0@24"]);
}

#[test]
fn a_callback_can_cancel_a_later_one_of_the_same_frame() {
    let order = timeline(|t| {
        let victim = Rc::new(OnceCell::<frameloop::CallbackHandle>::new());
        let doomed = victim.clone();
        request_animation_frame(move |_| doomed.get().unwrap().cancel());
        victim.set(request_animation_frame(t.marks_with("cancelled"))).unwrap();
        request_animation_frame(t.marks_with("kept"));
    });
    assert_eq!(order, ["kept@20"]);
}

#[test]
fn a_callback_that_requests_itself_runs_once_a_frame() {
    let order = timeline(|t| animate(t, &[0, 0, 0]));
    assert_eq!(order, ["tick 20 missed 0@20", "tick 40 missed 0@40", "tick 60 missed 0@60"]);
}

#[test]
fn no_vsync_timer_runs_while_no_frame_is_wanted() {
    let event_loop = virtual_loop();
    assert_eq!(event_loop.next_deadline(), None);
    event_loop.block_on(next_frame());
    assert_eq!(event_loop.next_deadline(), None);
    let request = event_loop.enter(|| request_animation_frame(|_| unreachable!()));
    assert!(event_loop.next_deadline().is_some());
    event_loop.enter(|| request.cancel());
    assert_eq!(event_loop.next_deadline(), None);
}

#[test]
fn ticks_that_nobody_wanted_are_not_missed() {
    let order = timeline(|t| {
        let t = t.clone();
        spawn(async move {
            next_frame().await;
            sleep(ms(105)).await;
            describe(&t, next_frame().await);
        });
    });
    assert_eq!(order, ["tick 140 missed 0@140"]);
}

#[test]
fn a_request_that_is_made_afresh_on_each_pass_of_a_select_keeps_its_tick() {
    virtual_loop().block_on(async {
        let (start, mut frames) = (Instant::now(), 0);
        while start.elapsed() < ms(1_000) {
            let frame = async { (next_frame().await, true).1 };
            let message = async { (yield_now().await, false).1 };
            match futures_lite::future::or(frame, message).await {
                true => frames += 1,
                false => advance(ms(1)),
            }
        }
        assert_eq!(frames, 59);
    });
}
