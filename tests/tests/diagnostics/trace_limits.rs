//! The trace file under load, at its size limit, and across threads.

use std::cell::Cell;
use std::rc::Rc;
use std::{fs, io, thread};

use frameloop::{EventLoop, LoopError, Priority};
use frameloop_tests::support::strict_real_builder;

use crate::common::run;
use crate::trace::Trace;

fn switch(times: usize) {
    frameloop::spawn(async move {
        for _ in 1..times {
            frameloop::yield_now().await;
        }
    });
}

#[test]
fn a_flood_of_tasks_is_written_whole() {
    let trace = Trace::of(strict_real_builder(), || switch(3_000));
    let tasks = trace.events.iter().filter(|event| event.cat == "task" && event.ph == 'X');
    assert_eq!(tasks.count(), 3_000);
}

#[test]
fn the_file_ends_at_its_limit_and_the_hook_hears_once() {
    const LIMIT: u64 = 300_000;
    let (directory, heard) = (tempfile::tempdir().unwrap(), Rc::new(Cell::new(0)));
    let (path, count) = (directory.path().join("trace.json"), heard.clone());
    let builder = EventLoop::builder().on_error(move |error| {
        let is_full = matches!(error, LoopError::UnreportedIo { error, .. } if error.kind() == io::ErrorKind::FileTooLarge);
        count.set(count.get() + if is_full { 1 } else { 100 });
    });
    run(builder.trace_file(&path).trace_file_limit(LIMIT), || switch(50_000));
    assert_eq!(heard.get(), 1);
    assert!((LIMIT / 2..=LIMIT).contains(&fs::metadata(&path).unwrap().len()));
    Trace::read_unfinished(&path);
}

#[test]
fn a_post_from_another_thread_has_an_arrow_from_that_thread() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("trace.json");
    let event_loop = strict_real_builder().trace_file(&path).build().unwrap();
    let (handle, theirs) = (event_loop.handle(), path.clone());
    let sender = thread::Builder::new().name("sender".into()).spawn(move || {
        let post = move || handle.post_task(Priority::Input, || {}).unwrap();
        post();
        run(strict_real_builder().trace_file(theirs), post);
    });
    sender.unwrap().join().unwrap();
    event_loop.run();
    drop(event_loop);
    let trace = Trace::read(&path);
    let tracks: Vec<_> =
        trace.arrows().iter().map(|ends| ends.map(|end| trace.track_of(end))).collect();
    let here = thread::current().name().unwrap().to_owned();
    assert_eq!(tracks, [[&format!("{here}: other threads"), &*here], ["sender", &here]]);
}
