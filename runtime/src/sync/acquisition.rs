//! Waiting for a permit and holding one, through a reference or an `Arc` of either lock.

use std::ops::Deref;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use super::owner::LockOwner;
use super::permits::Permits;
use super::state::Key;
use crate::core::context;

pub trait HasPermits {
    fn permits(&self) -> &Permits;
}

/// The future of permits, of which `guard` makes the output. `guard` is given `None` if the lock is
/// closed. Dropping the future leaves the line.
pub struct Acquisition<L: Deref<Target: HasPermits>, N, F> {
    /// This is `None` once it has gone to the `Held`.
    lock: Option<L>,
    waiter: Option<Key>,
    permits: N,
    guard: F,
}

/// One permit. As a type it takes no room in the future, and no test on the fast path.
#[derive(Clone, Copy, Debug)]
pub struct One;

impl From<One> for usize {
    #[inline]
    fn from(_: One) -> usize {
        1
    }
}

#[inline]
pub fn acquire<L: Deref<Target: HasPermits>, N, F: Fn(Option<Held<L>>) -> G, G>(
    lock: L,
    permits: N,
    guard: F,
) -> Acquisition<L, N, F> {
    Acquisition { lock: Some(lock), waiter: None, permits, guard }
}

/// For the locks that have no way to be closed.
#[inline]
pub fn never_closed<T>(held: Option<T>) -> T {
    held.expect("only a semaphore can be closed")
}

impl<L, N, F, G> Future for Acquisition<L, N, F>
where
    L: Deref<Target: HasPermits> + Unpin,
    N: Into<usize> + Copy + Unpin,
    F: Fn(Option<Held<L>>) -> G + Unpin,
{
    type Output = G;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<G> {
        const MISUSE: &str = "frameloop: a lock's future was polled after it returned";
        let Acquisition { lock, waiter, permits, guard } = self.get_mut();
        let holding =
            ready!(lock.as_ref().expect(MISUSE).permits().poll_take(waiter, (*permits).into(), cx));
        let lock = lock.take().expect(MISUSE);
        Poll::Ready(guard(holding.map(|_| Held { lock, holding })))
    }
}

impl<L: Deref<Target: HasPermits>, N, F> Drop for Acquisition<L, N, F> {
    #[inline]
    fn drop(&mut self) {
        if let Some((lock, waiter)) = self.lock.as_ref().zip(self.waiter) {
            lock.permits().end(waiter);
        }
    }
}

/// A held permit. Dropping it returns the permit.
pub struct Held<L: Deref<Target: HasPermits>> {
    lock: L,
    /// This is `None` only after `forget`.
    holding: Option<Key>,
}

impl<L: Deref<Target: HasPermits>> Held<L> {
    #[inline]
    pub fn try_take(lock: L, permits: usize) -> Option<Self> {
        let holding = Some(lock.permits().try_take(permits)?);
        Some(Held { lock, holding })
    }

    #[inline]
    pub fn lock(&self) -> &L::Target {
        &self.lock
    }

    pub fn forget(mut self) {
        if let Some(holding) = self.holding.take() {
            self.lock.permits().forget(holding);
        }
    }
}

impl<L: Deref<Target: HasPermits>> Drop for Held<L> {
    #[inline]
    fn drop(&mut self) {
        if let Some(holding) = self.holding {
            self.lock.permits().give_back(holding);
        }
    }
}

/// A permit that may move to another task. A move cannot be detected, so that task must claim it.
pub struct Movable<L: Deref<Target: HasPermits>> {
    pub held: Held<L>,
    /// The waker word of the task that last claimed the permit, to make claiming it again cheap.
    claimant: AtomicUsize,
}

impl<L: Deref<Target: HasPermits>> Movable<L> {
    #[inline]
    pub fn new(held: Held<L>) -> Self {
        let claimant = context::try_with(LockOwner::running).map_or(usize::MAX, word_of);
        Movable { held, claimant: AtomicUsize::new(claimant) }
    }

    /// Makes the running task the one that inherits, if there is one.
    #[inline]
    pub fn claim(&self) {
        if let Some((holding, owner)) = self.held.holding.zip(context::try_with(LockOwner::running))
            && self.claimant.load(Ordering::Relaxed) != word_of(owner)
        {
            self.claimant.store(word_of(owner), Ordering::Relaxed);
            self.held.lock.permits().transfer(holding, owner);
        }
    }
}

#[inline]
fn word_of(owner: LockOwner) -> usize {
    owner.task.waker.pack(owner.loop_id.tag())
}
