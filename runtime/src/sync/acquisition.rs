//! Waiting for a permit and holding one, through a reference or an `Arc` of either lock.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use super::party::Party;
use super::permits::Permits;
use super::state::Key;
use crate::core::context;

pub trait HasPermits {
    fn permits(&self) -> &Permits;
}

/// Dropping it leaves the line.
pub struct Acquisition<L: Deref<Target: HasPermits>> {
    /// `None` once it has gone to the `Held`.
    lock: Option<L>,
    waiter: Option<Key>,
}

impl<L: Deref<Target: HasPermits>> Acquisition<L> {
    #[inline]
    pub fn new(lock: L) -> Self {
        Acquisition { lock: Some(lock), waiter: None }
    }

    #[inline]
    pub fn poll(&mut self, cx: &Context<'_>) -> Poll<Held<L>> {
        const MISUSE: &str = "frameloop: a lock's future was polled after it returned";
        let permits = self.lock.as_ref().expect(MISUSE).permits();
        let holding = Some(ready!(permits.poll_take(&mut self.waiter, cx.waker())));
        Poll::Ready(Held { lock: self.lock.take().expect(MISUSE), holding })
    }
}

impl<L: Deref<Target: HasPermits>> Drop for Acquisition<L> {
    #[inline]
    fn drop(&mut self) {
        if let Some((lock, waiter)) = self.lock.as_ref().zip(self.waiter) {
            lock.permits().stop_waiting(waiter);
        }
    }
}

/// Dropping it gives the permit back.
pub struct Held<L: Deref<Target: HasPermits>> {
    lock: L,
    /// `None` only on the way out.
    holding: Option<Key>,
}

impl<L: Deref<Target: HasPermits>> Held<L> {
    #[inline]
    pub fn try_take(lock: L) -> Option<Self> {
        let holding = Some(lock.permits().try_take()?);
        Some(Held { lock, holding })
    }

    #[inline]
    pub fn lock(&self) -> &L::Target {
        &self.lock
    }

    pub fn forget(mut self) {
        self.holding.take().into_iter().for_each(|holding| self.lock.permits().forget(holding));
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

/// A permit that may move to another task. Nothing tells of a move, so that task must claim it.
pub struct Movable<L: Deref<Target: HasPermits>> {
    pub held: Held<L>,
    /// The task that loans go to.
    claimant: AtomicUsize,
}

impl<L: Deref<Target: HasPermits>> Movable<L> {
    #[inline]
    pub fn new(held: Held<L>) -> Self {
        let [claimant, _] = Party::to_words(context::try_with(Party::running));
        Movable { held, claimant: AtomicUsize::new(claimant) }
    }

    /// Has loans go to the running task, if there is one.
    #[inline]
    pub fn claim(&self) {
        let party = context::try_with(Party::running);
        let [claimant, _] = Party::to_words(party);
        if let Some(holding) = self.held.holding.filter(|_| party.is_some())
            && self.claimant.load(Ordering::Relaxed) != claimant
        {
            self.claimant.store(claimant, Ordering::Relaxed);
            self.held.lock.permits().transfer(holding, party);
        }
    }
}
