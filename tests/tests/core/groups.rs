//! `TaskGroup`.

use std::cell::OnceCell;
use std::rc::Rc;

use frameloop::Priority::{Background, Input, UserVisible};
use frameloop::promise::Promise;
use frameloop::scheduler::{
    AbortController, TaskBuilder, TaskQueue, current_priority, with_priority,
};
use frameloop::time::{Instant, set_timeout, sleep};
use frameloop::{JoinError, TaskGroup, spawn, spawn_at};
use frameloop_tests::support::{Log, ms, panic_quietly, virtual_loop};
use futures_lite::StreamExt;

use crate::rig::{Timeline, forgiving_loop, hold, on_drop, timeline};

/// Runs `child` in a group within a group.
async fn grandparent_of(child: impl Future<Output = ()> + 'static) {
    async fn parent_of(child: impl Future<Output = ()> + 'static) {
        let group = TaskGroup::new();
        group.spawn(child);
        group.count().await;
    }
    parent_of(parent_of(child)).await;
}

async fn report_every_2_ms(t: Timeline, times: u32) {
    for _ in 0..times {
        sleep(ms(2)).await;
        t.mark(format_args!("{:?}", current_priority()));
    }
}

#[test]
fn results_come_in_the_order_that_children_end() {
    virtual_loop().block_on(async {
        let group = TaskGroup::new();
        for delay in [3, 1, 2] {
            group.spawn(async move {
                sleep(ms(delay)).await;
                delay
            });
        }
        assert_eq!(group.len(), 3);
        assert_eq!(group.collect::<Vec<_>>().await, [Ok(1), Ok(2), Ok(3)]);
    });
}

#[test]
fn descendants_inherit_the_priority_and_follow_its_changes() {
    let log = timeline(|t| {
        let root = spawn_at(Background, grandparent_of(report_every_2_ms(t.clone(), 2)));
        set_timeout(ms(3), move || root.set_priority(Input));
    });
    assert_eq!(log, ["Background@2", "Input@4"]);
}

#[test]
fn descendants_pause_with_the_makers_queue() {
    let log = timeline(|t| {
        let queue = TaskQueue::new("queue", UserVisible);
        TaskBuilder::new().queue(&queue).spawn(grandparent_of(report_every_2_ms(t.clone(), 1)));
        set_timeout(ms(1), move || {
            let pause = queue.pause();
            queue.set_priority(Background);
            set_timeout(ms(9), || drop(pause));
        });
    });
    assert_eq!(log, ["Background@10"]);
}

#[test]
fn no_descendant_outlives_an_aborted_maker() {
    let log = timeline(|t| {
        let by_handle = spawn(grandparent_of(hold(on_drop(t.marks("by handle")))));
        set_timeout(ms(1), move || by_handle.abort());
        let controller = AbortController::new();
        let by_signal = grandparent_of(hold(on_drop(t.marks("by signal"))));
        TaskBuilder::new().signal(controller.signal()).spawn(by_signal);
        set_timeout(ms(2), move || controller.abort());
    });
    assert_eq!(log, ["by handle@1", "by signal@2"]);
}

#[test]
fn shutdown_returns_once_every_child_has_been_dropped() {
    let log = Log::default();
    virtual_loop().block_on(async {
        let mut group = TaskGroup::new();
        group.spawn(hold(on_drop(log.says("started"))));
        sleep(ms(1)).await;
        group.spawn(hold(on_drop(log.says("unstarted"))));
        group.shutdown().await;
        assert_eq!(log.take(), ["started", "unstarted"]);
        group.spawn(async {});
        assert_eq!(group.collect::<Vec<_>>().await, [Ok(())]);
    });
}

#[test]
fn a_childs_panic_leaves_its_siblings_running() {
    let (event_loop, log) = forgiving_loop();
    let results: Vec<_> = event_loop.block_on(async {
        let group = TaskGroup::new();
        group.spawn(async { panic_quietly("child") });
        group.spawn(sleep(ms(1)));
        group.collect().await
    });
    assert!(matches!(results[..], [Err(JoinError::Panicked(_)), Ok(())]), "{results:?}");
    assert_eq!(log.take(), ["hook: child"]);
}

#[test]
fn descendants_follow_a_later_change_of_keep_alive() {
    for keeps_alive in [false, true] {
        let event_loop = virtual_loop();
        let start = event_loop.enter(Instant::now);
        let child = with_priority(Background, grandparent_of(sleep(ms(1_000))));
        let parent = event_loop.enter(|| spawn(grandparent_of(child)));
        parent.set_keep_alive(!keeps_alive);
        event_loop.block_on(sleep(ms(1)));
        parent.set_keep_alive(keeps_alive);
        event_loop.run();
        let ran_for = event_loop.enter(|| start.elapsed());
        assert_eq!(ran_for, ms(if keeps_alive { 1_000 } else { 1 }));
    }
}

#[test]
fn run_waits_for_a_child_whose_maker_awaits_a_promise() {
    let event_loop = virtual_loop();
    let shared = Rc::new(OnceCell::new());
    let (theirs, start) = (shared.clone(), event_loop.enter(Instant::now));
    let (never, _resolver) = Promise::<(), ()>::pending();
    event_loop.enter(|| {
        Promise::<(), ()>::from_async(async move {
            theirs.get_or_init(TaskGroup::new);
            never.await
        })
    });
    event_loop.enter(|| shared.get().unwrap().spawn(sleep(ms(10))));
    event_loop.run();
    assert_eq!(event_loop.enter(|| start.elapsed()), ms(10));
}
