//! `RwLock` and its guards: a value beside many permits, of which a writer takes all.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::acquisition::{HasPermits, Held, One, acquire, never_closed};
use super::permits::Permits;
use crate::util::sync::const_unless_loom;

const ALL: usize = Permits::MOST;

/// A value that many tasks may read or one may write, across awaits, given out [by priority](super).
///
/// A reader waits behind a writer that came first, unless it is more urgent. Once a writer has been
/// overtaken for the starvation limit, every reader does. So a task that asks for a second read guard
/// while it holds one may wait for ever. Every holder inherits the most urgent waiter's priority.
///
/// A panic in a holder unlocks it, and does not poison it.
///
/// ```
/// use frameloop::sync::RwLock;
///
/// frameloop::block_on(async {
///     let prices = RwLock::new(vec![3]);
///     prices.write().await.push(4);
///     let (first, second) = (prices.read().await, prices.read().await);
///     assert_eq!(first[0] + second[1], 7);
/// });
/// ```
pub struct RwLock<T: ?Sized> {
    permits: Permits,
    value: UnsafeCell<T>,
}

// SAFETY: readers on several threads share the value, and a writer may move it to its own. Taking
// permits synchronises with whoever gave them back.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    const_unless_loom! {
        /// An unlocked lock.
        pub fn new(value: T) -> Self {
            RwLock { permits: Permits::new(ALL), value: UnsafeCell::new(value) }
        }
    }

    /// The value within.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits until no writer has the value. Dropping the future loses only its place in the line.
    #[inline]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> + Unpin {
        acquire(self, One, |held| RwLockReadGuard(never_closed(held)))
    }

    /// Waits until nobody has the value. Dropping the future loses only its place in the line.
    #[inline]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> + Unpin {
        acquire(self, ALL, |held| RwLockWriteGuard(never_closed(held), PhantomData))
    }

    /// A read guard, if no writer has the value or waits for it.
    pub fn try_read(&self) -> Option<RwLockReadGuard<'_, T>> {
        Held::try_take(self, 1).map(RwLockReadGuard)
    }

    /// A write guard, if nobody has the value.
    pub fn try_write(&self) -> Option<RwLockWriteGuard<'_, T>> {
        Held::try_take(self, ALL).map(|held| RwLockWriteGuard(held, PhantomData))
    }

    /// The value, which needs no locking while it is not shared.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> HasPermits for RwLock<T> {
    #[inline]
    fn permits(&self) -> &Permits {
        &self.permits
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> Self {
        RwLock::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.try_read() {
            Some(guard) => f.debug_tuple("RwLock").field(&guard).finish(),
            None => f.write_str("RwLock(<locked>)"),
        }
    }
}

/// Shared access to the value of an [`RwLock`]. It may be dropped on any thread.
#[must_use = "the lock is released as soon as this is dropped"]
pub struct RwLockReadGuard<'a, T: ?Sized>(Held<&'a RwLock<T>>);

/// Exclusive access to the value of an [`RwLock`]. It may be dropped on any thread.
#[must_use = "the lock is released as soon as this is dropped"]
pub struct RwLockWriteGuard<'a, T: ?Sized>(Held<&'a RwLock<T>>, PhantomData<&'a mut T>);

impl<T: ?Sized> Deref for RwLockReadGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard has a permit, so no writer has them all.
        unsafe { &*self.0.lock().value.get() }
    }
}

impl<T: ?Sized> Deref for RwLockWriteGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard has every permit for as long as the reference lives.
        unsafe { &*self.0.lock().value.get() }
    }
}

impl<T: ?Sized> DerefMut for RwLockWriteGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard is borrowed exclusively.
        unsafe { &mut *self.0.lock().value.get() }
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLockReadGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLockWriteGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
