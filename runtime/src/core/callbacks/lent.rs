//! A place for a user's `FnMut` or object that is empty, not borrowed, while it is in use.

use std::cell::Cell;

pub struct Lent<T: ?Sized>(Cell<Option<Box<T>>>);

impl<T: ?Sized> Lent<T> {
    pub fn new(value: Box<T>) -> Self {
        Lent(Cell::new(Some(value)))
    }

    /// Does nothing if the value is in use further up the stack.
    pub fn with(&self, f: impl FnOnce(&mut T)) {
        struct Loan<'a, T: ?Sized>(&'a Lent<T>, Option<Box<T>>);

        impl<T: ?Sized> Drop for Loan<'_, T> {
            fn drop(&mut self) {
                self.0.0.set(self.1.take());
            }
        }

        if let Some(value) = self.0.take() {
            let mut loan = Loan(self, Some(value));
            loan.1.as_deref_mut().map(f);
        }
    }
}
