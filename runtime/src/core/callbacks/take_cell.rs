//! A cell whose value is moved out while in use, so that re-entrant user code meets no borrow.

use std::cell::Cell;

pub struct TakeCell<T: ?Sized>(Cell<Option<Box<T>>>);

impl<T: ?Sized> TakeCell<T> {
    pub fn new(value: Box<T>) -> Self {
        TakeCell(Cell::new(Some(value)))
    }

    /// Calls `f` with the value, unless the value is in use further up the stack.
    pub fn with(&self, f: impl FnOnce(&mut T)) {
        struct PutBack<'a, T: ?Sized>(&'a TakeCell<T>, Option<Box<T>>);

        impl<T: ?Sized> Drop for PutBack<'_, T> {
            fn drop(&mut self) {
                self.0.0.set(self.1.take());
            }
        }

        if let Some(value) = self.0.take() {
            let mut taken = PutBack(self, Some(value));
            f(taken.1.as_mut().expect("the value has just been put there"));
        }
    }
}
