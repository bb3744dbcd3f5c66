//! The web's and Node's APIs, in what the recordings leave out.

mod compositor;
mod events;
mod hosted;
mod idle;
mod messages;
mod node;
mod promises;
mod rendering;
mod scheduler;
mod surfaces;

use frameloop::time::Instant;
use frameloop::{EventLoop, LoopError};
use frameloop_tests::support::Log;

/// A callback that logs `line` with the whole milliseconds since now, as `line@12`.
fn timed(log: &Log, line: &str) -> impl Fn() + Clone + use<> {
    let (log, line, start) = (log.clone(), line.to_owned(), Instant::now());
    move || log.push(format!("{line}@{}", start.elapsed().as_millis()))
}

/// A loop on virtual time whose error hook writes to `log`.
fn reporting_loop(log: &Log) -> EventLoop {
    let log = log.clone();
    let hook = move |error: &LoopError| match error {
        LoopError::Panic(panic) => log.push(format!("panic: {}", panic.message())),
        LoopError::UnhandledRejection { reason, .. } => log.push(format!("unhandled: {reason}")),
        other => log.push(format!("{other:?}")),
    };
    EventLoop::builder().virtual_time().on_error(hook).build().unwrap()
}

/// Like `support::trace`, with errors in the log.
fn trace_errors(script: impl FnOnce(&Log)) -> Vec<String> {
    let log = Log::default();
    let event_loop = reporting_loop(&log);
    event_loop.enter(|| script(&log));
    event_loop.run();
    log.take()
}
