//! `Mutex` and its guards: a value beside a single permit.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::acquisition::{HasPermits, Held, Movable, One, acquire, never_closed};
use super::permits::Permits;
use crate::util::sync::const_unless_loom;

/// A value that one task at a time may use, across awaits, given out [by priority](super).
///
/// A panic in the holder unlocks it, and does not poison it.
pub struct Mutex<T: ?Sized> {
    permit: Permits,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the one permit reaches the value, so sharing the mutex merely passes
// the value from thread to thread. Taking a permit synchronises with whoever gave it back.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    const_unless_loom! {
        /// An unlocked mutex.
        pub fn new(value: T) -> Self {
            Mutex { permit: Permits::new(1), value: UnsafeCell::new(value) }
        }
    }

    /// The value within.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock. Its place in the line dates from the first poll, and is all that is
    /// lost if the future is dropped.
    #[inline]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> + Unpin {
        acquire(self, One, |held| MutexGuard(never_closed(held), PhantomData))
    }

    /// Like [`lock`](Self::lock), for a guard that has no lifetime.
    #[inline]
    pub fn lock_owned(self: Arc<Self>) -> impl Future<Output = OwnedMutexGuard<T>> + Unpin {
        acquire(self, One, |held| OwnedMutexGuard(Movable::new(never_closed(held)), PhantomData))
    }

    /// The lock, if nobody holds it.
    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Held::try_take(self, 1).map(|held| MutexGuard(held, PhantomData))
    }

    /// Like [`try_lock`](Self::try_lock), for a guard that has no lifetime.
    #[inline]
    pub fn try_lock_owned(self: Arc<Self>) -> Option<OwnedMutexGuard<T>> {
        Held::try_take(self, 1).map(|held| OwnedMutexGuard(Movable::new(held), PhantomData))
    }

    /// The value, which needs no locking while it is not shared.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> HasPermits for Mutex<T> {
    #[inline]
    fn permits(&self) -> &Permits {
        &self.permit
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Mutex::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.try_lock() {
            Some(guard) => f.debug_tuple("Mutex").field(&guard).finish(),
            None => f.write_str("Mutex(<locked>)"),
        }
    }
}

/// The lock on a [`Mutex`], which dereferences to its value. It may be dropped on any thread.
#[must_use = "the mutex is unlocked as soon as this is dropped"]
// The marker makes a guard `Sync` only if the value is.
pub struct MutexGuard<'a, T: ?Sized>(Held<&'a Mutex<T>>, PhantomData<&'a mut T>);

impl<T: ?Sized> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard has the one permit for as long as the reference lives.
        unsafe { &*self.0.lock().value.get() }
    }
}

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard is borrowed exclusively.
        unsafe { &mut *self.0.lock().value.get() }
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for MutexGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A [`MutexGuard`] that keeps its mutex alive. If it is moved to another task, that task inherits
/// priorities from when it first uses the value, or [claims](Self::claim) the guard.
#[must_use = "the mutex is unlocked as soon as this is dropped"]
pub struct OwnedMutexGuard<T: ?Sized>(Movable<Arc<Mutex<T>>>, PhantomData<Box<T>>);

impl<T: ?Sized> OwnedMutexGuard<T> {
    /// Makes the running task the holder. This is an associated function, so that it hides no
    /// method of the value.
    pub fn claim(guard: &Self) {
        guard.0.claim();
    }

    #[inline]
    fn value(&self) -> *mut T {
        self.0.claim();
        self.0.held.lock().value.get()
    }
}

impl<T: ?Sized> Deref for OwnedMutexGuard<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard has the one permit for as long as the reference lives.
        unsafe { &*self.value() }
    }
}

impl<T: ?Sized> DerefMut for OwnedMutexGuard<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard is borrowed exclusively.
        unsafe { &mut *self.value() }
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for OwnedMutexGuard<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
