//! A panic in what reports errors, or in a callback on a helper thread, ends only that call.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use frameloop::event::{self, Bubbles, Event};
use frameloop::{Builder, EventLoop, LoopError, Priority, TurnStatus, post_task};
use frameloop_tests::support::{Log, ms, panic_quietly, strict_real_builder};

/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

fn message_of(error: &LoopError) -> String {
    match error {
        LoopError::Panic(panic) => panic.message().to_owned(),
        other => other.to_string(),
    }
}

fn logging_errors(log: &Log) -> Builder {
    let log = log.clone();
    EventLoop::builder().on_error(move |error| log.push(message_of(error)))
}

#[test]
fn an_error_that_the_hook_sets_off_does_not_come_back_to_it() {
    let log = Log::default();
    let hook = |error: &LoopError| _ = event::global().dispatch(message_of(error), Bubbles::No);
    let event_loop = EventLoop::builder().on_error(hook).build().unwrap();
    event_loop.enter(|| {
        let heard = log.clone();
        event::global().add_listener(|_: &Event<String>| panic_quietly("the listener"));
        event::global().add_listener(move |error: &Event<String>| heard.push(error.as_str()));
        post_task(Priority::UserVisible, || panic_quietly("first"));
        post_task(Priority::UserVisible, || panic_quietly("second"));
    });
    event_loop.run();
    assert_eq!(log.take(), ["first", "second"]);
}

/// A loop whose wake callback panics on the calls that `fails` picks, counted from zero.
fn failing_to_wake(log: &Log, fails: fn(usize) -> bool) -> (EventLoop, mpsc::Receiver<usize>) {
    let (calls, (called, woken)) = (AtomicUsize::new(0), mpsc::channel());
    let wake = move || {
        let call = calls.fetch_add(1, Relaxed);
        if fails(call) {
            panic_quietly("the wake callback");
        }
        let _ = called.send(call);
    };
    (logging_errors(log).on_wake(wake).build().unwrap(), woken)
}

#[test]
fn a_host_whose_wake_callback_panics_once_is_still_woken() {
    type GiveWork = fn(&EventLoop, Box<dyn FnOnce()>);
    let on_the_loops_thread: GiveWork = |host, f| host.enter(|| post_task(Priority::Idle, f));
    let on_the_watchers: GiveWork =
        |host, f| drop(host.enter(|| frameloop::time::set_timeout(ms(20), f)));
    for give_work in [on_the_loops_thread, on_the_watchers] {
        let log = Log::default();
        let (event_loop, woken) = failing_to_wake(&log, |call| call == 0);
        give_work(&event_loop, Box::new(log.says("the work")));
        loop {
            woken.recv_timeout(PATIENCE).expect("the host was not woken");
            if event_loop.turn(Duration::ZERO) == TurnStatus::Finished {
                break;
            }
        }
        assert_eq!(log.take(), ["the wake callback", "the work"]);
    }
}

#[test]
fn a_wake_callback_that_always_panics_is_reported_once_and_the_loop_still_runs() {
    let log = Log::default();
    let (event_loop, _woken) = failing_to_wake(&log, |_| true);
    for _ in 0..2 {
        event_loop.enter(|| post_task(Priority::Idle, log.says("the work")));
        event_loop.run();
    }
    drop(event_loop);
    assert_eq!(log.take(), ["the wake callback", "the work", "the work"]);
}

#[test]
fn a_watchdog_whose_report_panics_reports_the_next_stall_too() {
    let (report, reports) = mpsc::channel();
    let builder = strict_real_builder().watchdog(ms(5), move |stall| {
        let _ = report.send(stall.name.clone());
        panic_quietly("the report");
    });
    builder.build().unwrap().block_on(async {
        let reports = std::rc::Rc::new(reports);
        for name in ["first", "second"] {
            let reports = reports.clone();
            let stall = async move {
                let next = || reports.recv_timeout(PATIENCE).expect("the watchdog said nothing");
                while next().as_deref() != Some(name) {}
            };
            frameloop::scheduler::TaskBuilder::new().name(name).spawn(stall).await.unwrap();
        }
    });
}
