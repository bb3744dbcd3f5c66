//! `Semaphore` and its permits.

use std::fmt;
use std::sync::Arc;

use super::acquisition::{HasPermits, Held, Movable, acquire};
use super::permits::Permits;
use crate::util::sync::const_unless_loom;

/// A number of permits, such as the connections of a pool, given out [by priority](super).
///
/// While anyone waits, every task that holds a permit inherits the most urgent waiter's priority.
pub struct Semaphore(Permits);

impl Semaphore {
    const_unless_loom! {
        /// A semaphore with this many permits.
        ///
        /// # Panics
        ///
        /// If that is over half of `usize::MAX`.
        #[track_caller]
        pub fn new(permits: usize) -> Semaphore {
            assert!(permits <= Permits::MOST, "frameloop: a semaphore has at most `usize::MAX / 2` permits");
            Semaphore(Permits::new(permits))
        }
    }

    /// Waits for a permit. Its place in the line dates from the first poll, and is all that is
    /// lost if the future is dropped.
    #[inline]
    pub fn acquire(&self) -> impl Future<Output = SemaphorePermit<'_>> + Unpin {
        acquire(self, SemaphorePermit)
    }

    /// Like [`acquire`](Self::acquire), for a permit that has no lifetime.
    #[inline]
    pub fn acquire_owned(self: Arc<Self>) -> impl Future<Output = OwnedSemaphorePermit> + Unpin {
        acquire(self, |held| OwnedSemaphorePermit(Movable::new(held)))
    }

    /// A permit, if one is free. None is while anyone waits.
    #[inline]
    pub fn try_acquire(&self) -> Option<SemaphorePermit<'_>> {
        Held::try_take(self).map(SemaphorePermit)
    }

    /// Like [`try_acquire`](Self::try_acquire), for a permit that has no lifetime.
    #[inline]
    pub fn try_acquire_owned(self: Arc<Self>) -> Option<OwnedSemaphorePermit> {
        Held::try_take(self).map(Movable::new).map(OwnedSemaphorePermit)
    }

    /// How many permits are free.
    pub fn available_permits(&self) -> usize {
        self.0.available()
    }

    /// Adds permits, which go to waiters first.
    ///
    /// # Panics
    ///
    /// If there would be over half of `usize::MAX`.
    #[track_caller]
    pub fn add_permits(&self, permits: usize) {
        assert!(self.0.add(permits), "frameloop: a semaphore has at most `usize::MAX / 2` permits");
    }
}

impl HasPermits for Semaphore {
    #[inline]
    fn permits(&self) -> &Permits {
        &self.0
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore").field("available_permits", &self.available_permits()).finish()
    }
}

/// One permit, which goes back when this is dropped.
#[must_use = "the permit goes back as soon as this is dropped"]
pub struct SemaphorePermit<'a>(Held<&'a Semaphore>);

impl SemaphorePermit<'_> {
    /// Uses the permit up, so that the semaphore has one fewer.
    pub fn forget(self) {
        self.0.forget();
    }
}

/// A [`SemaphorePermit`] that keeps its semaphore alive.
#[must_use = "the permit goes back as soon as this is dropped"]
pub struct OwnedSemaphorePermit(Movable<Arc<Semaphore>>);

impl OwnedSemaphorePermit {
    /// Makes the running task the holder. Until then the task that acquired the permit inherits
    /// priorities, so call this first thing in a task that the permit was moved to.
    pub fn claim(&self) {
        self.0.claim();
    }

    /// As [`SemaphorePermit::forget`].
    pub fn forget(self) {
        self.0.held.forget();
    }
}

impl fmt::Debug for SemaphorePermit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SemaphorePermit").finish_non_exhaustive()
    }
}

impl fmt::Debug for OwnedSemaphorePermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedSemaphorePermit").finish_non_exhaustive()
    }
}
