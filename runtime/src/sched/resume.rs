//! Resumes a future directly: in a promise's microtask, in a frame or in an idle period.
//!
//! A wake alone would queue a task, which comes too late. Nor can the waker be trusted to lead to
//! the task, since `select`, `join` and `FuturesUnordered` wrap it. So the future notes which task
//! polls it. To resume is to store the value, wake (for those wrappers), and poll that task.

use std::cell::Cell;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::core::Core;
use crate::core::callbacks::CallbackHandle;
use crate::task::{TaskId, lifecycle, waker};

pub struct Resumption<T> {
    value: Cell<Option<T>>,
    task: Cell<Option<TaskId>>,
    /// This is `None` if polling `task` is enough.
    waker: Cell<Option<Waker>>,
}

impl<T> Resumption<T> {
    #[inline]
    pub fn new() -> Self {
        Resumption { value: Cell::new(None), task: Cell::new(None), waker: Cell::new(None) }
    }

    /// The value that the future has been resumed with, if it has been.
    #[inline]
    pub fn take(&self) -> Option<T> {
        self.value.take()
    }

    /// Notes who waits. `waker` is `None` if the caller knows that it leads straight to the running
    /// task.
    #[inline(always)]
    pub fn register(&self, core: &Core, waker: Option<&Waker>) {
        let task = core.running().task();
        let is_own =
            |waker| task.is_some_and(|task| waker::task_of(waker, core.id()) == Some(task.waker));
        self.task.set(task);
        self.waker.set(waker.filter(|&waker| !is_own(waker)).cloned());
    }

    #[inline]
    pub fn resume(&self, core: &Core, value: T) {
        self.value.set(Some(value));
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
        if let Some(task) = self.task.take() {
            lifecycle::resume(core, task);
        }
    }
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
        let Some(value) = resumption.take() else {
            resumption.register(core, Some(cx.waker()));
            return Poll::Pending;
        };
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
