//! Delivering entries, and the buffer for those who come late.

use std::rc::Rc;

use frameloop::performance::{self, Entry, mark, observe};
use frameloop::{EventLoop, queue_microtask};
use frameloop_tests::support::{Log, trace};

use crate::common::{post, run, work};

fn logs_to(log: &Log) -> impl Fn(&Entry) + use<> {
    let log = log.clone();
    move |entry| match entry {
        Entry::Mark(mark) => log.push(&mark.name),
        Entry::LongTask(task) => log.push(format!("{:?}", task.ran)),
        _ => panic!("{entry}"),
    }
}

#[test]
fn entries_come_in_a_later_task() {
    let lines = trace(|log| {
        observe(logs_to(log));
        mark("entry");
        queue_microtask(log.says("microtask"));
    });
    assert_eq!(lines, ["microtask", "entry"]);
}

#[test]
fn a_late_observer_gets_the_past_in_order_and_then_the_rest() {
    let lines = trace(|log| {
        let observer = logs_to(log);
        mark("first");
        post(|| work(60));
        post(|| {
            mark("second");
            observe(observer);
            mark("third");
        });
    });
    assert_eq!(lines, ["first", "60ms", "second", "third"]);
}

#[test]
fn the_buffer_keeps_the_last_200_long_tasks() {
    let lines = trace(|log| {
        let observer = logs_to(log);
        (50..300).for_each(|length| post(move || work(length)));
        post(|| drop(observe(observer)));
    });
    assert_eq!(lines, (100..300).map(|length| format!("{length}ms")).collect::<Vec<_>>());
}

#[test]
fn a_flood_of_marks_is_bounded_and_pushes_out_no_long_task() {
    let lines = trace(|log| {
        let observer = logs_to(log);
        post(|| work(60));
        post(|| {
            for n in 0..1000 {
                mark(&n.to_string());
            }
            performance::entries().iter().for_each(observer);
        });
    });
    assert_eq!(lines[0], "60ms");
    assert_eq!(lines[1..], (800..1000).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[test]
fn every_observer_that_is_there_in_time_misses_nothing() {
    let lines = trace(|log| {
        observe(logs_to(log));
        observe(logs_to(log));
        for _ in 0..1000 {
            mark("mark");
        }
    });
    assert_eq!(lines.len(), 2000);
}

#[test]
fn a_stopped_observer_loses_what_was_on_its_way_and_is_dropped() {
    let lines = trace(|log| {
        let (captured, observer) = (Rc::new(()), logs_to(log));
        let kept = captured.clone();
        let handle = observe(move |entry| {
            let _ = &kept;
            observer(entry);
        });
        mark("delivered");
        post(move || {
            mark("on its way");
            handle.cancel();
            mark("too late");
            post(move || assert_eq!(Rc::strong_count(&captured), 1));
        });
    });
    assert_eq!(lines, ["delivered"]);
}

#[test]
fn a_slow_observer_does_not_feed_itself() {
    let lines = trace(|log| {
        let observer = logs_to(log);
        let mut calls = 0;
        observe(move |entry| {
            calls += 1;
            assert!(calls < 10, "it is told of its own slowness without end");
            observer(entry);
            work(70);
        });
        post(|| work(60));
    });
    assert_eq!(lines, ["60ms"]);
}

#[test]
fn a_panic_in_an_observer_costs_that_entry_alone() {
    let log = Log::default();
    let (observer, hook) = (logs_to(&log), log.says("the hook"));
    run(EventLoop::builder().virtual_time().on_error(move |_| hook()), || {
        observe(move |entry| {
            assert!(!entry.to_string().contains("bad"), "on purpose");
            observer(entry);
        });
        mark("bad");
        mark("good");
    });
    assert_eq!(log.take(), ["the hook", "good"]);
}
