//! What keeps `run` going, what ends it, and how a task ends.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use frameloop::Priority::{Control, Idle, UserVisible};
use frameloop::frame::{Visibility, request_animation_frame, set_visibility};
use frameloop::idle::request_idle_callback;
use frameloop::promise::Promise;
use frameloop::time::{Instant, set_timeout, sleep};
use frameloop::{
    Handle, JoinError, JoinHandle, TurnStatus, post_task, queue_microtask, quit, spawn, yield_now,
};
use frameloop_tests::support::{Log, ms, trace, virtual_loop};

use crate::rig::{Drops, hold, own_waker};

/// Whether `run` would wait for what `set_up` leaves behind, while what it returns exists.
fn keeps_alive<T>(set_up: impl FnOnce() -> T) -> bool {
    let event_loop = virtual_loop();
    let _kept = event_loop.enter(set_up);
    (0..10).all(|_| event_loop.turn(Duration::ZERO) != TurnStatus::Finished)
}

#[test]
fn pending_futures_timers_frame_requests_and_guards_keep_the_loop_alive() {
    assert!(keeps_alive(|| drop(spawn(hold(())))));
    assert!(keeps_alive(|| drop(set_timeout(ms(1), || {}))));
    assert!(keeps_alive(|| drop(request_animation_frame(|_| {}))));
    assert!(keeps_alive(|| Handle::current().keep_alive()));
}

#[test]
fn run_waits_for_idle_tasks_and_idle_callbacks() {
    let order = trace(|log| {
        let later = log.says("callback of the next period");
        post_task(Idle, log.says("task"));
        request_idle_callback(move |_| drop(request_idle_callback(move |_| later())));
    });
    assert_eq!(order, ["task", "callback of the next period"]);
}

#[test]
fn handles_wakers_listeners_and_unsettled_promises_do_not() {
    assert!(!keeps_alive(Handle::current));
    assert!(!keeps_alive(|| spawn(own_waker())));
    assert!(!keeps_alive(|| frameloop::event::global().add_listener::<u8>(|_| {})));
    assert!(!keeps_alive(|| {
        let (promise, resolver) = Promise::<(), ()>::pending();
        (promise.then(|()| ()), resolver)
    }));
}

#[test]
fn cancelled_and_unreferenced_work_does_not() {
    assert!(!keeps_alive(|| set_timeout(ms(1), || {}).cancel()));
    assert!(!keeps_alive(|| set_timeout(ms(1), || {}).set_keep_alive(false)));
    assert!(!keeps_alive(|| request_animation_frame(|_| {}).cancel()));
    assert!(!keeps_alive(|| spawn(hold(())).abort()));
    assert!(!keeps_alive(|| drop(Handle::current().keep_alive())));
}

#[test]
fn a_frame_request_keeps_the_loop_alive_only_while_visible() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let drawn = log.says("frame");
    event_loop.enter(|| {
        request_animation_frame(move |_| drawn());
        set_visibility(Visibility::Hidden);
    });
    event_loop.run();
    log.push("returned");
    event_loop.enter(|| set_visibility(Visibility::Visible));
    event_loop.run();
    assert_eq!(log.take(), ["returned", "frame"]);
}

#[test]
fn quit_ends_run_after_the_current_checkpoint_and_run_may_be_called_again() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let inner = log.clone();
    event_loop.enter(|| {
        post_task(UserVisible, move || {
            quit();
            post_task(Control, inner.says("next task"));
            queue_microtask(inner.says("microtask"));
            inner.push("rest of the task");
        });
    });
    event_loop.run();
    assert_eq!(log.take(), ["rest of the task", "microtask"]);
    event_loop.run();
    assert_eq!(log.take(), ["next task"]);
}

#[test]
fn quit_from_a_frame_or_an_idle_callback_does_not_wait_for_the_next_timer() {
    let quitters: [fn(); 2] =
        [|| drop(request_animation_frame(|_| quit())), || drop(request_idle_callback(|_| quit()))];
    for schedule_quit in quitters {
        let event_loop = virtual_loop();
        let start = event_loop.enter(|| {
            schedule_quit();
            set_timeout(ms(1_000), || unreachable!());
            Instant::now()
        });
        event_loop.run();
        assert!(event_loop.enter(|| start.elapsed()) < ms(20));
    }
}

#[test]
fn quit_does_not_end_block_on() {
    let output = virtual_loop().block_on(async {
        quit();
        sleep(ms(5)).await;
        7
    });
    assert_eq!(output, 7);
}

#[test]
fn block_on_borrows_and_leaves_other_work_for_the_next_call() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let mut borrowed = 0;
    event_loop.block_on(async {
        post_task(Control, log.says("left over"));
        borrowed += 1;
    });
    log.push(format!("returned {borrowed}"));
    event_loop.run();
    assert_eq!(log.take(), ["returned 1", "left over"]);
}

#[test]
fn an_aborted_future_is_dropped_and_never_polled_again() {
    let drops = Drops::default();
    virtual_loop().block_on(async {
        let unstarted = spawn(async { unreachable!() });
        unstarted.abort();
        let parked = spawn(hold(drops.guard("parked")));
        yield_now().await;
        parked.abort();
        assert_eq!(parked.await, Err(JoinError::Cancelled));
        assert_eq!(drops.on_this_thread(), ["parked"]);
        assert_eq!(unstarted.await, Err::<(), _>(JoinError::Cancelled));
    });
}

#[test]
fn a_finished_future_keeps_its_output_when_aborted() {
    virtual_loop().block_on(async {
        let task = spawn(async { 7 });
        yield_now().await;
        task.abort();
        assert_eq!(task.await, Ok(7));
    });
}

#[test]
fn a_future_that_aborts_itself_ends_at_its_next_await() {
    let order = trace(|log| {
        let (own, log) = (Rc::new(OnceCell::<JoinHandle<()>>::new()), log.clone());
        let slot = own.clone();
        let task = spawn(async move {
            own.get().unwrap().abort();
            log.push("same poll");
            yield_now().await;
            log.push("next poll");
        });
        slot.set(task).unwrap();
    });
    assert_eq!(order, ["same poll"]);
}

#[test]
fn dropping_a_handle_detaches_and_dropping_the_guard_aborts() {
    let order = trace(|log| {
        let (detached, guarded) = (log.says("detached"), log.says("guarded"));
        drop(spawn(async move { detached() }));
        drop(spawn(async move { guarded() }).abort_on_drop());
    });
    assert_eq!(order, ["detached"]);
}
