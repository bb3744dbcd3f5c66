//! A wrapper for user values whose destructors may panic.

use std::ops::{Deref, DerefMut};

use crate::core::{Location, context};

/// Inside a loop, a panic in the value's destructor is caught and reported. A collection of these
/// can therefore be dropped whole, where a second panic would otherwise abort the process.
pub struct Isolated<T> {
    location: Location,
    /// This is `None` only after `into_inner` or `drop` has taken it.
    value: Option<T>,
}

impl<T> Isolated<T> {
    /// `location` is where the user handed the value over.
    pub fn new(location: Location, value: T) -> Self {
        Isolated { location, value: Some(value) }
    }

    pub fn location(&self) -> Location {
        self.location
    }

    pub fn into_inner(mut self) -> T {
        self.value.take().expect("the value is there until the end")
    }
}

impl<T> Deref for Isolated<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("the value is there until the end")
    }
}

impl<T> DerefMut for Isolated<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("the value is there until the end")
    }
}

impl<T: Clone> Clone for Isolated<T> {
    fn clone(&self) -> Self {
        Isolated { location: self.location, value: self.value.clone() }
    }
}

/// Values that are handed out as one slice, and are dropped as if each were [`Isolated`].
pub struct IsolatedList<T> {
    pub location: Location,
    pub values: Vec<T>,
}

impl<T> Drop for IsolatedList<T> {
    fn drop(&mut self) {
        for value in self.values.drain(..) {
            drop(Isolated::new(self.location, value));
        }
    }
}

impl<T> Drop for Isolated<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            context::isolate_if_inside(self.location, || drop(value));
        }
    }
}
