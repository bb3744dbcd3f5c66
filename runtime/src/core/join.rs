//! Awaiting, aborting and re-prioritising a spawned future.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::Core;
use super::body::Body;
use super::failure::JoinError;
use super::ids::TaskId;
use super::table::Role;
use crate::ground::priority::Priority;

/// A spawned future. Await it for the future's output.
///
/// Dropping the handle detaches the future, which goes on running. The handle stays on the loop's
/// thread, and may outlive the loop.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` is cancel safe: the output stays until it is returned.
///
/// # Panics
///
/// If it is polled after it has returned the result, or by the very task that it names.
pub struct JoinHandle<T> {
    core: Rc<Core>,
    /// The slot is ours until we give it up, so this cannot go stale. `None` once joined.
    slot: Option<HeldSlot>,
    output: PhantomData<fn() -> T>,
}

/// A slot's index, inverted. With its `None` in the same word, a handle is passed in registers.
#[derive(Clone, Copy)]
struct HeldSlot(NonZeroU32);

impl<T> JoinHandle<T> {
    /// The task's future must have the output `T`, and its slot must know that the handle is held.
    #[inline]
    pub(crate) fn new(core: &Core, task: TaskId) -> Self {
        let core = core.this.0.upgrade().expect("a loop in use is allocated");
        JoinHandle { core, slot: NonZeroU32::new(!task.index).map(HeldSlot), output: PhantomData }
    }

    #[inline]
    fn index(&self) -> Option<u32> {
        self.slot.map(|HeldSlot(inverted)| !inverted.get())
    }

    /// Stops the future. It is not polled again, and is dropped in a `Control` task, after which
    /// the handle gives [`JoinError::Cancelled`]. A future that has finished keeps its output.
    pub fn abort(&self) {
        if let Some(index) = self.index() {
            self.core.abort_task(index);
            self.core.signal_if_outside();
        }
    }

    /// Makes a guard that aborts the future when it is dropped.
    pub fn abort_on_drop(self) -> AbortOnDrop<T> {
        AbortOnDrop(self)
    }

    /// Moves the task to `priority`, out of any [`TaskQueue`](crate::scheduler::TaskQueue). If it
    /// is queued it keeps its age, and its wakers stay valid.
    pub fn set_priority(&self, priority: Priority) {
        if let Some(index) = self.index() {
            self.core.set_task_priority(index, priority);
            self.core.signal_if_outside();
        }
    }

    /// Whether awaiting the handle would return at once.
    pub fn is_finished(&self) -> bool {
        let mut table = self.core.table.borrow_mut();
        self.index().is_none_or(|index| table.slot(index).role() == Role::Finished)
    }
}

impl<T: 'static> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let index = self.index().expect("frameloop: a `JoinHandle` was polled after it returned");
        let Some(mut body) = take_if_finished(&self.core, index) else {
            wait(&self.core, index, cx);
            return Poll::Pending;
        };
        self.slot = None;
        let mut output = None::<T>;
        body.as_mut().take_output(&mut output)?;
        self.core.pool.discard(body);
        Poll::Ready(Ok(output.expect("a finished future has an output")))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(index) = self.index() {
            detach(&self.core, index);
        }
    }
}

#[inline]
fn take_if_finished(core: &Core, index: u32) -> Option<Body> {
    core.table.borrow_mut().remove_if_finished(index)
}

fn wait(core: &Core, index: u32, cx: &Context<'_>) {
    assert!(
        core.running.get().is_none_or(|running| running.index != index),
        "frameloop: a task awaited its own `JoinHandle`, which would never return"
    );
    let mut waker = Some(cx.waker().clone());
    let mut table = core.table.borrow_mut();
    match table.slot(index).body.as_mut().and_then(|body| body.as_mut().joiner()) {
        Some(joiner) => std::mem::swap(joiner, &mut waker),
        None => {
            // The task is further up this stack, so ask again once it has returned.
            drop(table);
            return cx.waker().wake_by_ref();
        }
    }
    drop(table);
}

fn detach(core: &Core, index: u32) {
    let mut table = core.table.borrow_mut();
    let slot = table.slot(index);
    slot.release_handle();
    if slot.role() == Role::Finished
        && let Some(output) = slot.body.take()
    {
        drop(table);
        core.retire(index, output);
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish()
    }
}

/// A [`JoinHandle`] that aborts its future when it is dropped. Await it as you would the handle.
#[must_use = "dropping this aborts the future at once"]
pub struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> AbortOnDrop<T> {
    /// The handle within.
    pub fn handle(&self) -> &JoinHandle<T> {
        &self.0
    }
}

impl<T: 'static> Future for AbortOnDrop<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<T> fmt::Debug for AbortOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AbortOnDrop").field(&self.0).finish()
    }
}
