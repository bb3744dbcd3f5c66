//! The oldest task of the highest priority runs first.

use frameloop::Priority::{Background, Input, UserBlocking, UserVisible};
use frameloop::scheduler::{TaskBuilder, TaskQueue};
use frameloop::time::{advance, set_timeout};
use frameloop::{Handle, post_task, spawn, spawn_at, yield_now};
use frameloop_tests::support::{ms, trace};

use crate::rig::{Gate, PRIORITIES, own_waker};

#[test]
fn six_priorities_run_highest_first() {
    let order = trace(|log| {
        for priority in PRIORITIES.into_iter().rev() {
            post_task(priority, log.says(&format!("{priority:?}")));
        }
    });
    assert_eq!(order, ["Control", "Input", "UserBlocking", "UserVisible", "Background", "Idle"]);
}

#[test]
fn a_higher_task_posted_meanwhile_overtakes_the_rest() {
    let order = trace(|log| {
        let (first, urgent) = (log.says("first"), log.says("urgent"));
        post_task(UserVisible, move || {
            first();
            post_task(UserBlocking, urgent);
        });
        post_task(UserVisible, log.says("second"));
    });
    assert_eq!(order, ["first", "urgent", "second"]);
}

#[test]
fn the_oldest_task_runs_first_whatever_its_source() {
    let order = trace(|log| {
        let queues = ["a", "b"].map(|name| TaskQueue::new(name, UserVisible));
        queues[1].post_task(log.says("queue b")).unwrap();
        post_task(UserVisible, log.says("closure"));
        set_timeout(ms(0), log.says("timer"));
        queues[0].post_task(log.says("queue a")).unwrap();
        let future = log.says("future");
        spawn(async move { future() });
        drop(TaskBuilder::new().post_task(log.says("built")));
        queues[1].post_task(log.says("queue b again")).unwrap();
    });
    let expected = ["queue b", "closure", "timer", "queue a", "future", "built", "queue b again"];
    assert_eq!(order, expected);
}

#[test]
fn a_post_through_the_loops_own_handle_takes_its_place_by_age() {
    let (sender, receiver) = std::sync::mpsc::channel();
    trace(|_| {
        let [a, b, c] =
            [1, 2, 3].map(|n| (sender.clone(), n)).map(|(s, n)| move || s.send(n).unwrap());
        post_task(UserVisible, a);
        Handle::current().post_task(UserVisible, b).unwrap();
        post_task(UserVisible, c);
    });
    assert_eq!(receiver.try_iter().collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn a_woken_future_is_as_old_as_its_latest_wake() {
    let order = trace(|log| {
        let gates = [Gate::default(), Gate::default()];
        for (gate, name) in gates.iter().cloned().zip(["spawned first", "spawned second"]) {
            let resumed = log.says(name);
            spawn(async move {
                gate.opened().await;
                resumed();
            });
        }
        let between = log.says("between");
        post_task(UserVisible, move || {
            gates[1].open();
            post_task(UserVisible, between);
            gates[0].open();
        });
    });
    assert_eq!(order, ["spawned second", "between", "spawned first"]);
}

#[test]
fn waking_a_queued_future_again_does_not_move_it() {
    let order = trace(|log| {
        let log = log.clone();
        spawn(async move {
            own_waker().await.wake();
            post_task(UserVisible, log.says("closure"));
            yield_now().await;
            log.push("future");
        });
    });
    assert_eq!(order, ["future", "closure"]);
}

#[test]
fn a_delayed_task_is_as_old_as_the_turn_that_finds_it_due() {
    let order = trace(|log| {
        set_timeout(ms(5), log.says("timer"));
        let log = log.clone();
        post_task(UserVisible, move || {
            advance(ms(10));
            post_task(UserVisible, log.says("posted after its deadline"));
        });
    });
    assert_eq!(order, ["posted after its deadline", "timer"]);
}

#[test]
fn a_priority_change_keeps_a_futures_age() {
    for from in [Input, Background] {
        let order = trace(|log| {
            post_task(UserVisible, log.says("older"));
            let moved = log.says("moved");
            let task = spawn_at(from, async move { moved() });
            post_task(UserVisible, log.says("younger"));
            task.set_priority(UserVisible);
        });
        assert_eq!(order, ["older", "moved", "younger"]);
    }
}

#[test]
fn a_priority_change_keeps_the_age_of_each_task_in_a_queue() {
    let order = trace(|log| {
        let queue = TaskQueue::new("moved", Background);
        queue.post_task(log.says("1")).unwrap();
        post_task(Input, log.says("2"));
        queue.post_task(log.says("3")).unwrap();
        post_task(Input, log.says("4"));
        queue.set_priority(Input);
    });
    assert_eq!(order, ["1", "2", "3", "4"]);
}

#[test]
fn a_priority_belongs_to_every_poll_of_the_task() {
    let order = trace(|log| {
        post_task(UserVisible, log.says("default"));
        let log = log.clone();
        spawn_at(UserBlocking, async move {
            for step in ["1", "2", "3"] {
                yield_now().await;
                log.push(step);
            }
        });
    });
    assert_eq!(order, ["1", "2", "3", "default"]);
}

#[test]
fn spawn_never_inherits_a_priority() {
    for parent in [Input, Background] {
        let order = trace(|log| {
            let log = log.clone();
            spawn_at(parent, async move {
                post_task(Background, log.says("lower"));
                let child = log.says("child");
                spawn(async move { child() });
                post_task(UserBlocking, log.says("higher"));
            });
        });
        assert_eq!(order, ["higher", "child", "lower"]);
    }
}

#[test]
fn spawn_starts_the_future_in_a_later_task() {
    let order = trace(|log| {
        let future = log.says("future");
        spawn_at(Input, async move { future() });
        frameloop::queue_microtask(log.says("microtask"));
        log.push("caller");
    });
    assert_eq!(order, ["caller", "microtask", "future"]);
}
