//! Where each kind of yield resumes.

use frameloop::Priority::{Background, UserBlocking, UserVisible};
use frameloop::scheduler::{yield_if_needed, yield_to_higher};
use frameloop::time::advance;
use frameloop::{post_task, spawn, spawn_at, yield_now};
use frameloop_tests::support::{ms, trace};

use crate::rig::timeline;

fn order_around<F: IntoFuture>(pause: impl FnOnce() -> F + 'static) -> Vec<String> {
    trace(|log| {
        let log = log.clone();
        spawn(async move {
            post_task(Background, log.says("lower"));
            post_task(UserVisible, log.says("equal"));
            post_task(UserBlocking, log.says("higher"));
            pause().await;
            log.push("resumed");
        });
    })
}

#[test]
fn yield_now_goes_to_the_back_of_its_priority() {
    assert_eq!(order_around(yield_now), ["higher", "equal", "resumed", "lower"]);
}

#[test]
fn yield_if_needed_goes_to_the_back_too() {
    assert_eq!(order_around(yield_if_needed), ["higher", "equal", "resumed", "lower"]);
}

#[test]
fn yield_to_higher_resumes_just_above_its_priority() {
    assert_eq!(order_around(yield_to_higher), ["higher", "resumed", "equal", "lower"]);
}

#[test]
fn a_background_continuation_stays_below_default_tasks() {
    let order = trace(|log| {
        let log = log.clone();
        spawn_at(Background, async move {
            post_task(Background, log.says("background"));
            let continuation = yield_to_higher();
            post_task(UserVisible, log.says("default"));
            continuation.await.unwrap();
            log.push("resumed");
        });
    });
    assert_eq!(order, ["default", "resumed", "background"]);
}

#[test]
fn yield_if_needed_lets_an_equal_in_only_when_its_slice_is_over() {
    let order = timeline(|t| {
        let done = t.marks("job");
        spawn(async move {
            for _ in 0..8 {
                advance(ms(1));
                yield_if_needed().await;
            }
            done();
        });
        post_task(UserVisible, t.marks("equal"));
    });
    assert_eq!(order, ["equal@5", "job@8"]);
}
