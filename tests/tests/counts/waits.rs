//! A loop with nothing to do stays asleep.

use frameloop::frame::next_frame;
use frameloop::idle::next_idle;
use frameloop::performance::metrics;
use frameloop::time::sleep;
use frameloop_tests::support::ms;

/// How often the loop asks the system for events while it sleeps on one timer after `before`.
fn polls_in_a_sleep(before: impl Future, milliseconds: u64) -> u64 {
    frameloop::block_on(async {
        before.await;
        let before = metrics().polls;
        sleep(ms(milliseconds)).await;
        metrics().polls - before
    })
}

#[test]
fn a_loop_asleep_on_one_two_second_timer_waits_three_times_at_most() {
    assert!(polls_in_a_sleep(async {}, 2_000) <= 3);
}

#[test]
fn finished_frames_and_idle_work_leave_no_wake_ups_behind() {
    let animation = async {
        next_frame().await;
        next_idle().await;
    };
    assert!(polls_in_a_sleep(animation, 300) <= 3);
}
