//! The state that all observers share: a callback and its undelivered entries.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::{Isolated, TakeCell};
use crate::core::Location;

thread_local! {
    static LAST_SERIAL: Cell<u64> = const { Cell::new(0) };
}

type Callback<E> = TakeCell<dyn FnMut(Vec<E>)>;

pub struct Observer<E> {
    serial: u64,
    callback: Isolated<Callback<E>>,
    entries: RefCell<VecDeque<Isolated<E>>>,
}

impl<E> Observer<E> {
    pub fn new(location: Location, f: impl FnMut(Vec<E>) + 'static) -> Self {
        LAST_SERIAL.set(LAST_SERIAL.get() + 1);
        let callback = Isolated::new(location, Callback::<E>::new(Box::new(f)));
        Observer { serial: LAST_SERIAL.get(), callback, entries: RefCell::default() }
    }

    /// The observer's place in creation order, which is also the order of delivery.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn location(&self) -> Location {
        self.callback.location()
    }

    pub fn undelivered(&self) -> usize {
        self.entries.borrow().len()
    }

    pub fn push(&self, entry: E) {
        self.entries.borrow_mut().push_back(Isolated::new(self.location(), entry));
    }

    pub fn take_entries(&self) -> Vec<E> {
        self.entries.take().into_iter().map(Isolated::into_inner).collect()
    }

    pub fn discard_entries(&self) {
        drop(self.entries.take());
    }

    /// Calls back with up to `most` entries, oldest first, if there are any.
    pub fn deliver(&self, most: usize) {
        let count = self.undelivered().min(most);
        let entries = self.entries.borrow_mut().drain(..count).map(Isolated::into_inner).collect();
        if self.undelivered() == 0 {
            // Dropping the empty queue frees the memory that a burst took.
            self.discard_entries();
        }
        if count > 0 {
            self.callback.with(|callback| callback(entries));
        }
    }
}
