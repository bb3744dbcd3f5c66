//! What a task runs. Each body is one allocation, which a future shares with its `JoinHandle`.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::{Context, Poll};

use super::cell::{Header, Joinable};
use crate::core::errors::Panic;
use crate::core::pool::Pool;

/// Methods take `&self`, because a future's handle may be reading its header on another thread.
pub trait Runnable {
    /// Polls the task. The loop never calls this again before it has returned.
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()>;

    /// The side that a `JoinHandle` sees, if this is a future.
    fn as_joinable(&self) -> Option<&dyn Joinable> {
        None
    }
}

/// The loop's ownership of what a task runs. Dropping it ends the task for its handle.
pub struct Body(NonNull<dyn Runnable>);

impl Body {
    #[inline]
    pub fn new(runnable: Box<dyn Runnable>) -> Body {
        Body(NonNull::from(Box::leak(runnable)))
    }

    /// # Safety
    ///
    /// `runnable` must come from a `Box`, and no other `Body` may be made from it.
    #[inline]
    pub(super) unsafe fn from_raw(runnable: NonNull<dyn Runnable>) -> Body {
        Body(runnable)
    }

    #[inline]
    pub fn closure(pool: &Pool, f: impl FnOnce() + 'static) -> Body {
        Body::new(pool.boxed(Closure(Cell::new(Some(f)))))
    }

    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.runnable().poll(cx)
    }

    #[inline]
    pub(super) fn header(&self) -> Option<&Header> {
        // SAFETY: only a `TaskCell` is joinable, and it starts with its header.
        self.runnable().as_joinable().map(|_| unsafe { self.0.cast().as_ref() })
    }

    /// Drops a future, which then counts as cancelled.
    pub(super) fn drop_future(&mut self) {
        if let Some(cell) = self.runnable().as_joinable() {
            // SAFETY: the payload belongs to the body, which is borrowed exclusively.
            unsafe { cell.clear() };
        }
    }

    /// Makes `panic` the result of a future that has been dropped.
    pub(super) fn set_panic(&mut self, panic: Panic) {
        if let Some(cell) = self.runnable().as_joinable() {
            // SAFETY: as in `drop_future`.
            unsafe { cell.set_panic(panic) };
        }
    }

    /// Leaves the allocation to the task's handle, or hands the body back if there is none.
    ///
    /// `header` must be this body's own.
    #[inline]
    fn give_to_handle(self, header: NonNull<Header>) -> Option<Body> {
        let body = ManuallyDrop::new(self);
        // SAFETY: the body still owns the allocation, and is not used again if it gives that up.
        let is_given = unsafe { Header::finish(header) };
        (!is_given).then(|| ManuallyDrop::into_inner(body))
    }

    /// Ends a task whose future is gone. Returns the key of the waker that awaits its handle, and
    /// what is left to drop if it has no handle.
    #[inline]
    pub(super) fn finish(self) -> (Option<usize>, Option<Unshared>) {
        let Some(header) = self.header() else { return (None, Some(Unshared::of(self))) };
        assert!(!header.has_future(), "a future is dropped on its loop's thread");
        let (joiner, header) = (header.take_joiner(), self.0.cast());
        (joiner, self.give_to_handle(header).map(Unshared::of))
    }

    #[inline(always)]
    fn runnable(&self) -> &dyn Runnable {
        // SAFETY: the allocation is freed only after the body has given it up.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        /// Finishes the body even if the future's destructor panics.
        struct Finish(NonNull<dyn Runnable>);

        impl Drop for Finish {
            fn drop(&mut self) {
                drop(Body(self.0).finish());
            }
        }

        let _finish = Finish(self.0);
        self.drop_future();
    }
}

/// The allocation of a task that has ended, which nothing else refers to.
pub struct Unshared(Box<dyn Runnable>);

impl Unshared {
    #[inline]
    fn of(body: Body) -> Unshared {
        // SAFETY: the pointer came from a `Box`, and both callers have ruled out a handle.
        Unshared(unsafe { Box::from_raw(ManuallyDrop::new(body).0.as_ptr()) })
    }

    #[inline]
    pub fn discard(self, pool: &Pool) {
        pool.discard(Box::into_pin(self.0));
    }
}

struct Closure<F>(Cell<Option<F>>);

impl<F: FnOnce()> Runnable for Closure<F> {
    fn poll(&self, _: &mut Context<'_>) -> Poll<()> {
        if let Some(f) = self.0.take() {
            f();
        }
        Poll::Ready(())
    }
}
