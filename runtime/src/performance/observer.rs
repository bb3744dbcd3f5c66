//! Observing entries, and making the app's own.

use std::fmt;
use std::time::Duration;

use super::activity::{Activity, Moment};
use super::entry::{Entry, Mark, Measure};
use super::feed::Feed;
use super::monitor::Monitor;
use super::timeline::FlightRecorder;
use crate::core::callbacks::Key;
use crate::core::context::{self, WeakCore};
use crate::ground::instant::Instant;

/// Calls `f` with each [`Entry`], starting with those in the buffer, in a later task.
///
/// An observer makes each task cost more, since the loop then also times queueing and microtasks.
/// To look without that cost, use [`entries`].
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn observe(f: impl FnMut(&Entry) + 'static) -> PerformanceObserver {
    let location = std::panic::Location::caller();
    context::with("performance::observe", |core| {
        let key = core.local::<Feed>().subscribe(core, location, f);
        core.probe().review();
        PerformanceObserver { core: WeakCore::of(core), key }
    })
}

/// What is in the buffer, oldest first: the last 200 entries that the loop made, and the last 200
/// marks and measures.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "getEntries")]
pub fn entries() -> Vec<Entry> {
    context::with("performance::entries", |core| core.local::<Feed>().buffered())
}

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
        let result = Monitor::during(core, Activity::Named(name, location), f);
        Monitor::tell(core, Moment::SpanRan(name, location, start));
        result
    })
}

/// The current loop's flight recorder, if it was [built with one](crate::Builder::flight_recorder).
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn flight_recorder() -> Option<FlightRecorder> {
    context::with("performance::flight_recorder", |core| Monitor::of(core).journal.recorder.clone())
}

/// What [`observe`] returns. Dropping it does not disconnect it.
#[derive(Clone)]
pub struct PerformanceObserver {
    core: WeakCore,
    key: Key,
}

impl PerformanceObserver {
    /// Drops the observer, and the entries that it has not been given.
    pub fn disconnect(&self) {
        self.core.update(|core| core.local::<Feed>().unsubscribe(self.key));
    }
}

impl fmt::Debug for PerformanceObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerformanceObserver").finish_non_exhaustive()
    }
}
