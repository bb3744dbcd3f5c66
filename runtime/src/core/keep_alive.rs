//! Counts the things that keep a loop alive.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use slab::Slab;

use crate::util::Location;

/// What a hold is for, in words such as "a blocking job", and who asked for it.
pub type Purpose = (&'static str, Option<Location>);

#[derive(Default)]
struct Shared {
    count: Cell<usize>,
    purposes: RefCell<Slab<Purpose>>,
}

/// A count of holds. Clones share it.
#[derive(Clone, Default)]
pub struct KeepAliveCount(Rc<Shared>);

impl KeepAliveCount {
    #[inline]
    pub fn any(&self) -> bool {
        self.0.count.get() > 0
    }

    pub fn hold(&self, purpose: Purpose) -> Hold {
        self.acquire();
        Hold(self.clone(), self.0.purposes.borrow_mut().insert(purpose))
    }

    /// The purposes of all holds. Tasks and timers are counted without one, and so are not listed.
    pub fn purposes(&self) -> Vec<Purpose> {
        self.0.purposes.borrow().iter().map(|(_, purpose)| *purpose).collect()
    }

    /// Counts something that cannot keep a `Hold`, such as a task or timer. It must call `release`.
    #[inline]
    pub fn acquire(&self) {
        self.0.count.update(|count| count + 1);
    }

    #[inline]
    pub fn release(&self) {
        self.0.count.update(|count| count - 1);
    }
}

/// Keeps its count raised until it is dropped.
#[must_use]
pub struct Hold(KeepAliveCount, usize);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.purposes.borrow_mut().remove(self.1);
        self.0.release();
    }
}
