//! Resumes a future directly: in a promise's microtask, in a frame or in an idle period.
//!
//! A wake alone would queue a task, which comes too late. Nor can the waker be trusted to lead to
//! the task, since `select`, `join` and `FuturesUnordered` wrap it. So the future notes which task
//! polls it. To resume is to store the value, wake (for those wrappers), and poll that task.

use std::cell::Cell;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use super::checkpoint;
use super::microtasks::MicrotaskKind;
use crate::core::callbacks::CallbackHandle;
use crate::core::{Core, Location};
use crate::task::{TaskId, lifecycle, waker};

pub struct Resumption<T> {
    value: Cell<Option<T>>,
    waiter: Cell<Option<(Waker, Option<TaskId>)>>,
}

impl<T> Resumption<T> {
    #[inline]
    pub fn new() -> Self {
        Resumption { value: Cell::new(None), waiter: Cell::new(None) }
    }

    #[inline]
    pub fn poll(&self, core: &Core, waker: &Waker) -> Poll<T> {
        if let Some(value) = self.value.take() {
            return Poll::Ready(value);
        }
        self.waiter.set(Some((waker.clone(), core.running().task())));
        Poll::Pending
    }

    #[inline]
    pub fn resume(&self, core: &Core, value: T) {
        self.value.set(Some(value));
        let Some((waker, task)) = self.waiter.take() else { return };
        if task.is_none() || waker::task_of(&waker, core.id()) != task.map(|task| task.waker) {
            waker.wake();
        }
        if let Some(task) = task {
            lifecycle::resume(core, task);
        }
    }
}

/// Resumes a future in a microtask, unless it has dropped its reference to `resumption` by then.
#[inline]
pub fn in_microtask(core: &Core, location: Location, resumption: Rc<Resumption<()>>) {
    checkpoint::queue_unscoped(core, MicrotaskKind::Ordinary, location, move |core| {
        if Rc::strong_count(&resumption) > 1 {
            resumption.resume(core, ());
        }
        core.pool().release(resumption);
    });
}

/// The future form of a callback. Dropping it cancels the callback.
pub struct Awaited<T>(Option<(Rc<Resumption<T>>, CallbackHandle)>);

impl<T: 'static> Awaited<T> {
    pub fn new() -> Self {
        Awaited(None)
    }

    /// Registers the callback on the first poll.
    pub fn poll(
        &mut self,
        core: &Core,
        cx: &Context<'_>,
        register: impl FnOnce(Box<dyn FnOnce(&Core, T)>) -> CallbackHandle,
    ) -> Poll<T> {
        let (resumption, _) = self.0.get_or_insert_with(|| {
            let resumption = Rc::new(Resumption::new());
            let resumer = resumption.clone();
            (resumption, register(Box::new(move |core, value| resumer.resume(core, value))))
        });
        let value = ready!(resumption.poll(core, cx.waker()));
        self.0 = None;
        Poll::Ready(value)
    }
}

impl<T> Drop for Awaited<T> {
    fn drop(&mut self) {
        if let Some((_, callback)) = &self.0 {
            callback.cancel();
        }
    }
}
