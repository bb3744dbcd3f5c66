//! All that a `JoinHandle` keeps of its loop.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Weak;

use super::body::Body;

/// The way to the loop while it lasts, and afterwards the results that were not taken, by slot.
pub struct Outputs<Loop> {
    owner: Weak<Loop>,
    left: RefCell<BTreeMap<u32, Body>>,
}

impl<Loop> Outputs<Loop> {
    pub fn new(owner: Weak<Loop>) -> Self {
        Outputs { owner, left: RefCell::default() }
    }

    #[inline]
    pub fn owner(&self) -> &Weak<Loop> {
        &self.owner
    }

    pub(super) fn insert(&self, index: u32, body: Body) {
        self.left.borrow_mut().insert(index, body);
    }

    pub(super) fn remove(&self, index: u32) -> Option<Body> {
        self.left.borrow_mut().remove(&index)
    }
}
