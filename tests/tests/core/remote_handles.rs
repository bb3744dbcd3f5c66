//! Handles that are `Send`.

use frameloop::Priority::{Background, Input, UserVisible};
use frameloop::scheduler::current_priority;
use frameloop::time::sleep;
use frameloop::{JoinError, spawn, spawn_at, spawn_blocking};
use frameloop_tests::support::{Log, ms, virtual_loop};
use futures_lite::future;

use crate::rig::{Drops, busy, hold, on_another_thread, timeline};

#[test]
fn a_future_that_awaits_remote_handles_is_send() {
    fn must_be_send<F: Send>(future: F) -> F {
        future
    }
    let handler = must_be_send(async {
        let task = spawn_at(Background, async { 1 }).into_remote();
        let job = spawn_blocking(|| 2).into_remote();
        (task.await, job.await)
    });
    assert_eq!(virtual_loop().block_on(handler), (Ok(1), Ok(2)));
}

#[test]
fn a_task_that_has_finished_still_gives_its_output() {
    let event_loop = virtual_loop();
    let task = event_loop.enter(|| spawn(async { 7 }));
    event_loop.run();
    let remote = task.into_remote();
    assert_eq!(on_another_thread(|| future::block_on(remote)), Ok(7));
}

#[test]
fn the_result_reaches_an_urgent_awaiter_in_one_hop() {
    let log = timeline(|t| {
        let done = t.marks("joined");
        spawn_at(Input, async move {
            spawn_at(Input, sleep(ms(1))).into_remote().await.unwrap();
            done();
        });
        (0..5).for_each(|_| busy(UserVisible, 1, 1));
    });
    assert_eq!(log, ["joined@1"]);
}

#[test]
fn another_thread_can_abort_a_task_before_or_after_it_starts() {
    let (event_loop, drops) = (virtual_loop(), Drops::default());
    let started = event_loop.enter(|| spawn(hold(drops.guard("started"))).into_remote());
    event_loop.turn(ms(0));
    let unstarted = event_loop.handle().spawn_at(Background, hold(drops.guard("unstarted")));
    let unstarted = unstarted.unwrap_or_else(|_| panic!("the loop is open")).abort_on_drop();
    on_another_thread(|| (started.abort(), drop(unstarted)));
    event_loop.run();
    assert_eq!(drops.on_this_thread(), ["started", "unstarted"]);
    assert_eq!(future::block_on(started), Err(JoinError::Cancelled));
}

#[test]
fn another_thread_can_raise_a_task_that_has_yet_to_be_taken_in() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let task = event_loop.handle().spawn_at(Background, async { current_priority() });
    let task = task.unwrap_or_else(|_| panic!("the loop is open"));
    event_loop.enter(|| frameloop::post_task(UserVisible, log.says("ordinary")));
    on_another_thread(|| task.set_priority(Input));
    event_loop.turn(ms(0));
    assert_eq!(log.take(), [""; 0]);
    assert_eq!(future::block_on(task), Ok(Input));
}
