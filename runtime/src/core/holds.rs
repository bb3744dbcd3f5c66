//! Counting the reasons for which a loop must wait.

use std::cell::Cell;
use std::rc::Rc;

/// A count of holds. Clones share it.
#[derive(Clone, Default)]
pub struct Holds(Rc<Cell<usize>>);

impl Holds {
    #[inline]
    pub fn any(&self) -> bool {
        self.0.get() > 0
    }

    pub fn hold(&self) -> Hold {
        self.acquire();
        Hold(self.clone())
    }

    /// For tasks and timers, which have no room for a `Hold` and keep a bit in its place.
    #[inline]
    pub(super) fn acquire(&self) {
        self.0.set(self.0.get() + 1);
    }

    #[inline]
    pub(super) fn release(&self) {
        self.0.set(self.0.get() - 1);
    }
}

/// Counts until it is dropped.
#[must_use]
pub struct Hold(Holds);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.release();
    }
}
