//! A location that one thread sets and others read, at the cost of a plain store.
#![allow(unsafe_code)]

use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

#[derive(Default)]
pub struct SharedLocation(AtomicPtr<Location<'static>>);

impl SharedLocation {
    #[inline]
    pub fn set(&self, location: Option<&'static Location<'static>>) {
        self.0.store(location.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
    }

    pub fn get(&self) -> Option<&'static Location<'static>> {
        // SAFETY: it is null or came from a `Location`, all of which are constants of the program.
        unsafe { self.0.load(Relaxed).as_ref() }
    }
}
