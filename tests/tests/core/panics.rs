//! A panic ends one callback or future, and is heard of.

use frameloop::Priority::UserVisible;
use frameloop::frame::{next_frame, request_animation_frame};
use frameloop::idle::request_idle_callback;
use frameloop::time::{set_interval, set_timeout, sleep};
use frameloop::{EventLoop, JoinError, PanicPolicy, post_task, queue_microtask, spawn, yield_now};
use frameloop_tests::support::{Log, ms, virtual_loop};

use crate::rig::{Schedule, forgiving_loop, hold, on_drop, panic_message};

#[test]
fn a_panic_ends_that_callback_alone() {
    let kinds: [(&str, Schedule); 7] = [
        ("closure", |f| post_task(UserVisible, f)),
        ("microtask", |f| queue_microtask(f)),
        ("future", |f| drop(spawn(async { f() }))),
        ("timer", |f| drop(set_timeout(ms(5), f))),
        ("frame", |f| drop(request_animation_frame(|_| f()))),
        ("idle", |f| drop(request_idle_callback(|_| f()))),
        ("future in a frame", |f| {
            spawn(async {
                next_frame().await;
                f();
            });
        }),
    ];
    for (kind, schedule) in kinds {
        let (event_loop, log) = forgiving_loop();
        event_loop.enter(|| {
            schedule(Box::new(|| panic!("boom")));
            schedule(Box::new(log.says("sibling")));
        });
        event_loop.run();
        assert_eq!(log.take(), ["hook: boom", "sibling"], "{kind}");
    }
}

#[test]
fn the_microtasks_of_a_task_that_panicked_still_run() {
    let (event_loop, log) = forgiving_loop();
    let microtask = log.says("microtask");
    event_loop.enter(|| {
        post_task(UserVisible, || {
            queue_microtask(microtask);
            panic!("boom");
        });
        post_task(UserVisible, log.says("next task"));
    });
    event_loop.run();
    assert_eq!(log.take(), ["hook: boom", "microtask", "next task"]);
}

#[test]
fn a_panic_reaches_both_the_join_handle_and_the_hook() {
    let (event_loop, log) = forgiving_loop();
    let (task, line) = (event_loop.enter(|| spawn(async { panic!("boom {}", 1) })), line!());
    let Err::<(), _>(JoinError::Panicked(panic)) = event_loop.block_on(task) else {
        panic!("the handle did not report it");
    };
    assert_eq!(panic.message(), "boom 1");
    assert_eq!((panic.location().file(), panic.location().line()), (file!(), line));
    assert_eq!(log.take(), ["hook: boom 1"]);
}

#[test]
fn an_interval_goes_on_after_a_run_that_panicked() {
    let (event_loop, log) = forgiving_loop();
    event_loop.block_on(async {
        set_interval(ms(10), || panic!("boom"));
        sleep(ms(25)).await;
    });
    assert_eq!(log.take(), ["hook: boom", "hook: boom"]);
}

#[test]
fn a_panic_in_an_outputs_destructor_does_not_escape_through_the_handle() {
    for drop_handle_first in [true, false] {
        let (event_loop, log) = forgiving_loop();
        event_loop.block_on(async {
            let task = spawn(async { on_drop(|| panic!("output")) });
            if !drop_handle_first {
                yield_now().await;
            }
            drop(task);
            let sibling = log.says("sibling");
            spawn(async move { sibling() }).await.unwrap();
        });
        assert_eq!(log.take(), ["hook: output", "sibling"]);
    }
}

#[test]
fn a_panic_in_an_aborted_futures_destructor_is_reported() {
    let (event_loop, log) = forgiving_loop();
    event_loop.block_on(async {
        let task = spawn(hold(on_drop(|| panic!("destructor"))));
        yield_now().await;
        task.abort();
        assert!(task.await.is_err());
    });
    assert_eq!(log.take(), ["hook: destructor"]);
}

#[test]
fn a_payload_that_is_no_string_and_panics_when_dropped_is_survived() {
    let (event_loop, log) = forgiving_loop();
    event_loop.enter(|| {
        post_task(UserVisible, || std::panic::panic_any(on_drop(|| panic!("payload"))));
        post_task(UserVisible, log.says("sibling"));
    });
    event_loop.run();
    assert_eq!(log.take(), ["hook: (not a string)", "sibling"]);
}

#[test]
fn a_hook_that_panics_does_not_stop_the_loop() {
    let event_loop = EventLoop::builder().on_error(|_| panic!("hook")).build().unwrap();
    let joined = event_loop.block_on(async { spawn(async { panic!("boom") }).await });
    assert!(matches!(joined, Err::<(), _>(JoinError::Panicked(_))));
}

#[test]
fn the_builder_can_make_a_panic_stop_the_loop() {
    let log = Log::default();
    let hook = log.says("hook");
    let builder = EventLoop::builder().panic_policy(PanicPolicy::Propagate);
    let event_loop = builder.on_error(move |_| hook()).build().unwrap();
    event_loop.enter(|| {
        post_task(UserVisible, || panic!("boom"));
        post_task(UserVisible, log.says("sibling"));
    });
    assert_eq!(panic_message(|| event_loop.run()), "boom");
    assert_eq!(log.take(), ["hook"]);
    event_loop.run();
    assert_eq!(log.take(), ["sibling"]);
}

#[test]
fn a_panic_in_block_ons_own_future_propagates_and_leaves_the_loop_usable() {
    let (event_loop, log) = forgiving_loop();
    let message = panic_message(|| {
        event_loop.block_on(async {
            set_timeout(ms(100), log.says("timer"));
            next_frame().await;
            panic!("root");
        })
    });
    assert_eq!(message, "root");
    event_loop.run();
    assert_eq!(log.take(), ["timer"]);
}

#[test]
fn a_panic_in_enter_propagates_and_loses_no_work() {
    let (event_loop, log) = (virtual_loop(), Log::default());
    let message = panic_message(|| {
        event_loop.enter(|| {
            post_task(UserVisible, log.says("task"));
            queue_microtask(log.says("microtask"));
            panic!("set-up");
        })
    });
    assert_eq!(message, "set-up");
    event_loop.run();
    assert_eq!(log.take(), ["microtask", "task"]);
}
