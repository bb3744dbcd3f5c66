//! The one seam between the loop and whatever it waits in: "wait until", and "wake".

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use crate::ground::instant::Instant;

pub trait Park {
    /// Waits for I/O or an [`Unpark`], but no later than `deadline`, which is on the OS clock. It
    /// may return early. With a deadline that has passed, it only looks.
    fn park(&self, deadline: Instant);
}

pub trait Unpark: Send + Sync {
    /// Ends the current wait, or the next.
    fn unpark(&self);
}

pub struct Parker {
    park: Rc<dyn Park>,
    /// How long before a deadline the loop stops sleeping and spins.
    spin: Duration,
    polls: Cell<u64>,
    sleeps: Cell<u64>,
}

impl Parker {
    pub fn new(park: Rc<dyn Park>, spin: Duration) -> Parker {
        Parker { park, spin, polls: Cell::new(0), sleeps: Cell::new(0) }
    }

    pub fn spin(&self) -> Duration {
        self.spin
    }

    pub(super) fn look(&self) {
        self.polls.set(self.polls.get() + 1);
        self.park.park(Instant::DAWN);
    }

    pub(super) fn sleep(&self, deadline: Instant) {
        self.polls.set(self.polls.get() + 1);
        self.sleeps.set(self.sleeps.get() + 1);
        self.park.park(deadline);
    }

    /// How often the loop has looked or slept.
    pub fn polls(&self) -> u64 {
        self.polls.get()
    }

    pub fn sleeps(&self) -> u64 {
        self.sleeps.get()
    }
}
