//! The primitives of the cross-thread protocol, which loom's stand in for when it checks that.

#[cfg(not(all(test, frameloop_loom)))]
pub use {parking_lot::Mutex, std::sync::atomic};

#[cfg(all(test, frameloop_loom))]
pub use loom::sync::atomic;

#[cfg(all(test, frameloop_loom))]
pub struct Mutex<T>(loom::sync::Mutex<T>);

#[cfg(all(test, frameloop_loom))]
impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Mutex(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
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
