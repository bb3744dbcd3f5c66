//! A priority that keeps being passed over gets a share of the thread.

use frameloop::Priority::{Background, Control, Idle, Input, UserBlocking, UserVisible};
use frameloop::frame::request_animation_frame;
use frameloop::scheduler::{TaskQueue, should_yield, yield_to_higher};
use frameloop::time::{advance, set_timeout, sleep};
use frameloop::{post_task, spawn_at};
use frameloop_tests::support::{ms, strict_builder};

use crate::rig::{busy, timeline, timeline_of};

#[test]
fn a_level_passed_over_for_100_ms_gets_a_twentieth_of_the_time() {
    let order = timeline(|t| {
        busy(UserBlocking, 300, 1);
        for _ in 0..4 {
            let mark = t.marks("low");
            post_task(Background, move || {
                mark();
                advance(ms(1));
            });
        }
    });
    assert_eq!(order, ["low@100", "low@120", "low@140", "low@160"]);
}

#[test]
fn a_starved_level_keeps_its_share_while_it_waits_for_timers() {
    let order = timeline(|t| {
        busy(UserVisible, 1_000, 1);
        let mark = t.marks("timed out");
        spawn_at(Background, async move {
            for _ in 0..20 {
                sleep(ms(10)).await;
            }
            mark();
        });
    });
    assert_eq!(order, ["timed out@300"]);
}

#[test]
fn the_share_ends_when_the_work_above_lets_up() {
    let order = timeline(|t| {
        for start in [0, 200] {
            let mark = t.marks("low");
            set_timeout(ms(start), move || {
                busy(UserVisible, 150, 1);
                post_task(Background, mark);
            });
        }
    });
    assert_eq!(order, ["low@100", "low@300"]);
}

#[test]
fn a_starved_task_is_not_asked_to_yield_within_its_piece() {
    let order = timeline(|t| {
        busy(UserVisible, 150, 1);
        let t = t.clone();
        post_task(Background, move || {
            t.mark(should_yield());
            advance(ms(1));
            t.mark(should_yield());
        });
    });
    assert_eq!(order, ["false@100", "true@101"]);
}

#[test]
fn each_starved_level_gets_its_own_task() {
    let order = timeline(|t| {
        busy(UserBlocking, 15, 10);
        post_task(Background, t.marks("background"));
        post_task(UserVisible, t.marks("default"));
    });
    assert_eq!(order, ["default@100", "background@100"]);
}

#[test]
fn idle_tasks_are_never_rescued() {
    let order = timeline(|t| {
        busy(Background, 50, 10);
        post_task(Idle, t.marks("idle"));
    });
    assert_eq!(order, ["idle@500"]);
}

#[test]
fn one_long_task_ages_nothing() {
    let order = timeline(|t| {
        let low = t.marks("low");
        post_task(UserVisible, || {
            post_task(Background, low);
            advance(ms(500));
            busy(UserVisible, 20, 10);
        });
    });
    assert_eq!(order, ["low@600"]);
}

#[test]
fn time_spent_paused_does_not_count() {
    let order = timeline(|t| {
        let queue = TaskQueue::new("paused", Background);
        queue.post_task(t.marks("low")).unwrap();
        post_task(UserVisible, move || {
            advance(ms(10));
            let pause = queue.pause();
            post_task(UserVisible, || {
                advance(ms(200));
                drop(pause);
                busy(UserVisible, 20, 10);
            });
        });
    });
    assert_eq!(order, ["low@310"]);
}

#[test]
fn a_rescue_never_precedes_control() {
    let order = timeline(|t| {
        busy(Control, 30, 10);
        post_task(Input, t.marks("input"));
        post_task(Background, t.marks("low"));
    });
    assert_eq!(order, ["input@300", "low@300"]);
}

#[test]
fn a_rescue_never_precedes_a_due_frame() {
    let order = timeline(|t| {
        post_task(Background, t.marks("low"));
        post_task(UserBlocking, || advance(ms(150)));
        post_task(UserBlocking, t.marks("high"));
        request_animation_frame(t.marks_with("frame"));
    });
    assert_eq!(order, ["frame@150", "low@150", "high@150"]);
}

#[test]
fn a_rescue_waits_for_input_that_did_not_starve_it() {
    let order = timeline(|t| {
        post_task(Background, t.marks("low"));
        post_task(UserBlocking, || {
            advance(ms(150));
            busy(Input, 3, 10);
        });
        post_task(UserBlocking, t.marks("high"));
    });
    assert_eq!(order, ["low@180", "high@180"]);
}

#[test]
fn a_rescue_precedes_input_that_starved_it() {
    let order = timeline(|t| {
        busy(Input, 30, 10);
        post_task(UserVisible, t.marks("default"));
    });
    assert_eq!(order, ["default@100"]);
}

#[test]
fn continuations_cannot_starve_their_own_priority() {
    let order = timeline(|t| {
        frameloop::spawn(async {
            for _ in 0..30 {
                yield_to_higher().await.unwrap();
                advance(ms(10));
            }
        });
        post_task(UserVisible, t.marks("equal"));
    });
    assert_eq!(order, ["equal@100"]);
}

#[test]
fn the_builder_changes_the_limit_or_turns_it_off() {
    for (limit, expected) in [(Some(ms(30)), "low@30"), (None, "low@500")] {
        let order = timeline_of(strict_builder().starvation_limit(limit), |t| {
            busy(UserVisible, 50, 10);
            post_task(Background, t.marks("low"));
        });
        assert_eq!(order, [expected]);
    }
}

#[test]
fn a_limit_of_zero_takes_turns_and_starves_neither_side() {
    let order = timeline_of(strict_builder().starvation_limit(Some(ms(0))), |t| {
        for _ in 0..2 {
            post_task(UserVisible, t.marks("high"));
            let mark = t.marks("low");
            post_task(Background, move || {
                mark();
                advance(ms(1));
            });
        }
    });
    assert_eq!(order, ["high@0", "low@0", "high@1", "low@1"]);
}

#[test]
fn setting_the_priority_that_a_task_has_keeps_its_claim() {
    let order = timeline(|t| {
        let low = t.marks("low");
        let task = frameloop::spawn_at(Background, async move { low() });
        frameloop::spawn(async move {
            for _ in 0..30 {
                advance(ms(10));
                task.set_priority(Background);
                frameloop::yield_now().await;
            }
        });
    });
    assert_eq!(order, ["low@100"]);
}

#[test]
fn a_rescue_waits_for_input_when_control_starved_it() {
    let order = timeline(|t| {
        // Input that passed another task over long ago has no bearing on this.
        post_task(Input, || {});
        let t = t.clone();
        let earlier = frameloop::spawn(async {});
        post_task(Input, move || earlier.abort());
        frameloop::time::set_timeout(ms(500), move || {
            busy(Control, 15, 10);
            post_task(Background, t.marks("low"));
            post_task(Input, t.marks("input"));
        });
    });
    assert_eq!(order, ["input@650", "low@650"]);
}

#[test]
fn setting_a_starved_queue_to_the_priority_that_it_has_keeps_its_claim() {
    let log = timeline(|t| {
        let queue = frameloop::scheduler::TaskQueue::new("queue", Background);
        queue.post_task(t.marks("rescued")).ok().unwrap();
        busy(UserVisible, 300, 1);
        frameloop::time::set_timeout(ms(50), move || queue.set_priority(Background));
    });
    assert_eq!(log, ["rescued@100"]);
}

#[test]
fn a_starved_level_saves_up_nothing_while_it_sleeps() {
    let order = timeline(|t| {
        busy(UserVisible, 600, 1);
        let mark = t.marks("low");
        spawn_at(Background, async move {
            sleep(ms(400)).await;
            for _ in 0..3 {
                mark();
                advance(ms(1));
                frameloop::yield_now().await;
            }
        });
    });
    assert_eq!(order, ["low@500", "low@519", "low@539"]);
}

#[test]
fn a_level_that_has_been_on_top_starts_afresh_though_the_loop_never_rested() {
    let order = timeline(|t| {
        let above = TaskQueue::new("above", UserVisible);
        (0..4).for_each(|_| above.post_task(|| advance(ms(100))).unwrap());
        for n in 0..5 {
            let (mark, above) = (t.marks("low"), above.clone());
            post_task(Background, move || {
                mark();
                advance(ms(1));
                above.set_priority(if n == 1 { Idle } else { UserVisible });
            });
        }
    });
    // It is on top at 202 ms, and so loses both its share and the 3 ms that it has yet to use.
    assert_eq!(order, ["low@100", "low@201", "low@202", "low@303", "low@404"]);
}
