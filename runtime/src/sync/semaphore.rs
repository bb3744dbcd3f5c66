//! `Semaphore` and its permits.

use std::fmt;
use std::sync::Arc;

use super::acquisition::{HasPermits, Held, Movable, One, acquire};
use super::permits::Permits;
use crate::util::sync::const_unless_loom;

const CLOSED: &str =
    "frameloop: `acquire` met a closed semaphore. Use `acquire_many(1)`, which returns an error";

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
    ///
    /// # Panics
    ///
    /// If the semaphore is [closed](Self::close). Where it may be, use `acquire_many(1)`.
    #[inline]
    pub fn acquire(&self) -> impl Future<Output = SemaphorePermit<'_>> + Unpin {
        acquire(self, One, |held| SemaphorePermit(held.expect(CLOSED)))
    }

    /// Like [`acquire`](Self::acquire), for a permit that has no lifetime.
    #[inline]
    pub fn acquire_owned(self: Arc<Self>) -> impl Future<Output = OwnedSemaphorePermit> + Unpin {
        acquire(self, One, |held| OwnedSemaphorePermit(Movable::new(held.expect(CLOSED))))
    }

    /// Waits for `count` permits, and takes them all at once. Meanwhile only a more urgent waiter
    /// can overtake it, and only until the starvation limit.
    ///
    /// # Errors
    ///
    /// If the semaphore is [closed](Self::close).
    pub fn acquire_many(
        &self,
        count: usize,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, Closed>> + Unpin {
        acquire(self, count, |held| held.map(SemaphorePermit).ok_or(Closed))
    }

    /// Like [`acquire_many`](Self::acquire_many), for permits that have no lifetime.
    ///
    /// # Errors
    ///
    /// If the semaphore is [closed](Self::close).
    pub fn acquire_many_owned(
        self: Arc<Self>,
        count: usize,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, Closed>> + Unpin {
        acquire(self, count, |held| held.map(Movable::new).map(OwnedSemaphorePermit).ok_or(Closed))
    }

    /// Refuses every waiter, now and later. Permits that are held stay valid.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// A permit, if one is free, nobody waits, and the semaphore is open.
    #[inline]
    pub fn try_acquire(&self) -> Option<SemaphorePermit<'_>> {
        Held::try_take(self, 1).map(SemaphorePermit)
    }

    /// Like [`try_acquire`](Self::try_acquire), for a permit that has no lifetime.
    #[inline]
    pub fn try_acquire_owned(self: Arc<Self>) -> Option<OwnedSemaphorePermit> {
        Held::try_take(self, 1).map(Movable::new).map(OwnedSemaphorePermit)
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

/// The error of asking a [closed](Semaphore::close) semaphore for permits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "AcquireError")]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the semaphore is closed")
    }
}

impl std::error::Error for Closed {}

/// One or more permits, which go back when this is dropped.
#[must_use = "the permit goes back as soon as this is dropped"]
pub struct SemaphorePermit<'a>(Held<&'a Semaphore>);

impl SemaphorePermit<'_> {
    /// Uses the permits up, so that the semaphore has that many fewer.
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
