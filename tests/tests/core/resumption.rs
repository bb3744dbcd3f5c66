//! Promises, frames and idle periods resume a future on the spot, whatever its priority.

use std::convert::Infallible;

use frameloop::Priority::{Background, Control, Idle, Input, UserVisible};
use frameloop::frame::{next_frame, request_animation_frame};
use frameloop::idle::{next_idle, request_idle_callback};
use frameloop::promise::Promise;
use frameloop::{post_task, queue_microtask, spawn, spawn_at, yield_now};
use frameloop_tests::support::{Log, trace, virtual_loop};
use futures_lite::StreamExt;
use futures_util::future::{join, select};
use futures_util::stream::FuturesUnordered;

use crate::rig::{own_waker, timeline};

type Unit = Promise<(), Infallible>;

/// Has an `Idle` future wait for a promise by `wait`, which an `Input` task then settles.
fn order_when_awaited<F: Future>(wait: impl FnOnce(Unit) -> F + 'static) -> Vec<String> {
    trace(|log| {
        let log = log.clone();
        spawn_at(Idle, async move {
            let ((promise, resolver), settler) = (Unit::pending(), log.clone());
            post_task(Input, move || {
                queue_microtask(settler.says("microtask before"));
                resolver.resolve(());
                queue_microtask(settler.says("microtask after"));
                post_task(Control, settler.says("task"));
                settler.push("settled");
            });
            wait(promise).await;
            log.push("resumed");
        });
    })
}

const AS_A_MICROTASK: [&str; 5] =
    ["settled", "microtask before", "resumed", "microtask after", "task"];

#[test]
fn awaiting_a_promise_resumes_as_a_microtask() {
    assert_eq!(order_when_awaited(|promise| promise), AS_A_MICROTASK);
}

#[test]
fn a_promise_resumes_through_select() {
    let order = order_when_awaited(|promise| select(std::future::pending::<()>(), promise));
    assert_eq!(order, AS_A_MICROTASK);
}

#[test]
fn a_promise_resumes_through_join() {
    assert_eq!(order_when_awaited(|promise| join(async {}, promise)), AS_A_MICROTASK);
}

#[test]
fn a_promise_resumes_through_futures_unordered() {
    let order = order_when_awaited(|promise| async {
        FuturesUnordered::from_iter([Unit::pending().0, promise]).next().await
    });
    assert_eq!(order, AS_A_MICROTASK);
}

#[test]
fn a_promise_resumes_a_task_that_is_queued_already() {
    let order = order_when_awaited(|promise| async {
        own_waker().await.wake();
        promise.await
    });
    assert_eq!(order, AS_A_MICROTASK);
}

#[test]
fn a_settled_promise_takes_exactly_one_tick() {
    let log = Log::default();
    virtual_loop().block_on(async {
        let [one, two, three] = ["tick 1", "tick 2", "tick 3"].map(|line| log.says(line));
        drop(
            Unit::resolved(()).then(move |()| one()).then(move |()| two()).then(move |()| three()),
        );
        for line in ["await 1", "await 2", "await 3"] {
            Unit::resolved(()).await.unwrap();
            log.push(line);
        }
    });
    assert_eq!(log.take(), ["tick 1", "await 1", "tick 2", "await 2", "tick 3", "await 3"]);
}

#[test]
fn a_resumption_bypasses_the_priority_for_one_poll_only() {
    let order = trace(|log| {
        let log = log.clone();
        spawn_at(Background, async move {
            post_task(UserVisible, log.says("default"));
            Unit::resolved(()).await.unwrap();
            log.push("resumed");
            yield_now().await;
            log.push("yielded");
        });
    });
    assert_eq!(order, ["resumed", "default", "yielded"]);
}

#[test]
fn next_frame_resumes_inside_the_frame_even_through_a_wrapped_waker() {
    let order = timeline(|t| {
        request_animation_frame(t.marks_with("callback before"));
        let (resumed, after) = (t.marks("resumed"), t.marks_with("callback after"));
        spawn_at(Background, async move {
            post_task(UserVisible, || drop(request_animation_frame(after)));
            FuturesUnordered::from_iter([next_frame()]).next().await;
            resumed();
        });
    });
    assert_eq!(order, ["callback before@20", "resumed@20", "callback after@20"]);
}

#[test]
fn next_idle_resumes_inside_the_idle_period() {
    let order = trace(|log| {
        let log = log.clone();
        spawn(async move {
            let (busy, after) = (log.says("background"), log.says("callback after"));
            post_task(Background, move || {
                busy();
                request_idle_callback(move |_| after());
            });
            let deadline = next_idle().await;
            log.push(format!("resumed with {:?}", deadline.time_remaining()));
        });
    });
    assert_eq!(order, ["background", "resumed with 50ms", "callback after"]);
}
