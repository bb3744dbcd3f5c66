//! The atomics and mutex of the cross-thread protocols. loom's versions replace them in its tests.

#[cfg(not(all(test, frameloop_loom)))]
use std::sync as primitives;
use std::sync::PoisonError;

#[cfg(all(test, frameloop_loom))]
use loom::sync as primitives;
pub use primitives::{MutexGuard, atomic};

/// This wraps std's mutex, since `parking_lot` may allocate when a thread first waits for a lock.
pub struct Mutex<T>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Mutex(primitives::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Makes a function `const`, except under loom, whose atomics cannot be made in one.
macro_rules! const_unless_loom {
    ($(#[$attribute:meta])* pub fn $($rest:tt)*) => {
        #[cfg(not(all(test, frameloop_loom)))]
        $(#[$attribute])* pub const fn $($rest)*
        #[cfg(all(test, frameloop_loom))]
        $(#[$attribute])* pub fn $($rest)*
    };
}

pub(crate) use const_unless_loom;
