//! The app's own marks, measures and spans.

use std::time::Duration;

use super::entry::{Entry, Mark, Measure};
use super::label::{Kind, Span};
use super::monitor::Monitor;
use crate::core::context;
use crate::util::instant::Instant;

/// Names this moment, for observers and the timeline. Returns it, to [`measure`] from.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn mark(name: &str) -> Instant {
    context::with("performance::mark", |core| {
        let time = core.clock().now();
        Monitor::of(core).publish(core, Entry::Mark(Mark { name: name.to_owned(), time }));
        time
    })
}

/// Names the time from `start` until now, for observers and the timeline. Returns its length.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn measure(name: &str, start: Instant) -> Duration {
    context::with("performance::measure", |core| {
        let duration = core.clock().now() - start;
        Monitor::of(core)
            .publish(core, Entry::Measure(Measure { name: name.to_owned(), start, duration }));
        duration
    })
}

/// Calls `f` in a span of the app's own, which long tasks and frames, stalls and timelines then name.
///
/// Outside a loop it only calls `f`, so a helper that also runs on other threads can use it.
#[track_caller]
pub fn span<R>(name: &str, f: impl FnOnce() -> R) -> R {
    let span = Span::new(Kind::Named, Some(std::panic::Location::caller()), Some(name));
    context::try_with(|core| match core {
        Some(core) => core.probe().timed_span(core.clock(), span, f),
        None => f(),
    })
}
