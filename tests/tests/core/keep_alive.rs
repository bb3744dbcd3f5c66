//! Work that `run` does not wait for, and work that it must.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;

use frameloop::promise::Promise;
use frameloop::scheduler::with_priority;
use frameloop::time::{set_timeout, sleep};
use frameloop::{Priority, TaskGroup, post_task, spawn};
use frameloop_tests::support::ms;
use futures_lite::{StreamExt, future};
use futures_util::FutureExt;
use futures_util::stream::FuturesUnordered;

use crate::rig::timeline;

#[test]
fn a_task_that_does_not_keep_the_loop_alive_runs_only_while_something_else_does() {
    let log = timeline(|t| {
        let tick = t.marks("tick");
        let ticker = spawn(async move {
            for _ in 0..10 {
                // Its timers count no more than it does, whichever waker they hold.
                let nap = with_priority(Priority::Background, sleep(ms(10)));
                FuturesUnordered::from_iter([nap]).next().await;
                tick();
            }
        });
        ticker.set_keep_alive(false);
        set_timeout(ms(25), || {});
    });
    assert_eq!(log, ["tick@10", "tick@20"]);
}

#[test]
fn nor_does_a_sleep_that_it_began_under_a_combinator_while_it_still_did() {
    let log = timeline(|t| {
        let late = t.marks("late");
        let sleeper = spawn(async move {
            FuturesUnordered::from_iter([sleep(ms(10))]).next().await;
            late();
        });
        set_timeout(ms(1), move || sleeper.set_keep_alive(false));
        set_timeout(ms(2), t.marks("last"));
        set_timeout(ms(5), t.marks("unawaited")).set_keep_alive(false);
    });
    assert_eq!(log, ["last@2"]);
}

#[test]
fn nor_do_its_children() {
    let log = timeline(|t| {
        let late = t.marks("late");
        let parent = spawn(async move {
            let group = TaskGroup::new();
            group.spawn(async move {
                sleep(ms(10)).await;
                late();
            });
            group.count().await
        });
        parent.set_keep_alive(false);
        set_timeout(ms(1), t.marks("last"));
    });
    assert_eq!(log, ["last@1"]);
}

#[test]
fn an_async_function_that_waits_for_more_than_promises_is_not_abandoned() {
    let event_loop = crate::rig::real_loop();
    let (sender, receiver) = async_channel::bounded(1);
    event_loop.enter(|| {
        let (never, _resolver) = Promise::<(), ()>::pending();
        Promise::<(), ()>::from_async(async move {
            future::or(async { never.await.unwrap() }, async { receiver.recv().await.unwrap() })
                .await;
            let (never, _resolver) = Promise::<(), ()>::pending();
            future::or(async { never.await.unwrap() }, pending()).await;
        });
    });
    assert_eq!(event_loop.turn(ms(0)), frameloop::TurnStatus::Waiting);
    sender.try_send(()).unwrap();
    event_loop.run();
    assert!(sender.is_empty());
}

#[test]
fn a_sleep_that_a_callback_polled_for_another_executor_is_waited_for() {
    let nap = Rc::new(RefCell::new(None));
    let log = timeline(|t| {
        let nap = nap.clone();
        post_task(Priority::UserVisible, move || {
            nap.borrow_mut().insert(sleep(ms(10))).now_or_never();
        });
        set_timeout(ms(5), t.marks("meanwhile")).set_keep_alive(false);
    });
    assert_eq!(log, ["meanwhile@5"]);
}
