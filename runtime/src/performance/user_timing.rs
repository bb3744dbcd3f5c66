//! The app's own marks, measures and spans.

use std::time::Duration;

use super::entry::{Entry, Mark, Measure};
use super::label::{Kind, SpanInfo};
use super::moment::Moment;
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
        Monitor::record(core, Entry::Mark(Mark { name: name.to_owned(), time }));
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
        Monitor::record(core, Entry::Measure(Measure { name: name.to_owned(), start, duration }));
        duration
    })
}

/// Calls `f` in a span of the app's own, which long tasks and frames, stalls and timelines then name.
///
/// Outside a loop it only calls `f`, so a helper that also runs on other threads can use it.
#[track_caller]
pub fn span<R>(name: &str, f: impl FnOnce() -> R) -> R {
    let location = std::panic::Location::caller();
    context::try_with(|core| {
        let Some(core) = core else { return f() };
        let start = core.clock().now();
        let span =
            SpanInfo { label: Kind::Named.into(), location: Some(location), name: Some(name) };
        let result = Monitor::during(core, span, f);
        Monitor::tell(core, Moment::SpanRan(name, location, start));
        result
    })
}
