//! The functions that give access to a loop's entries and its flight recorder.

use std::fmt;

use super::entry::Entry;
use super::feed::Feed;
use super::monitor::Monitor;
use super::timeline::FlightRecorder;
use crate::core::callbacks::Key;
use crate::core::context::{self, WeakCore};

/// Calls `f` with each [`Entry`], starting with those in the buffer, in a later task.
///
/// An observer makes each task cost more, since the loop then also times queueing and microtasks.
/// To look without that cost, use [`entries`].
///
/// Observers run at the default priority. They are not told of their own long tasks, which are only in
/// the buffer.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn observe(f: impl FnMut(&Entry) + 'static) -> PerformanceObserver {
    let location = std::panic::Location::caller();
    context::with("performance::observe", |core| {
        let key = Monitor::of(core).feed.subscribe(core, location, f);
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
    context::with("performance::entries", |core| Monitor::of(core).feed.buffered())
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
