//! Awaiting, aborting and re-prioritising a spawned future.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::body::Body;
use super::id::TaskId;
use super::outputs::Outputs;
use super::state::Stage;
use super::{lifecycle, spawn};
use crate::core::errors::JoinError;
use crate::core::{Core, Location, Presence, context};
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
    outputs: Rc<Outputs<Core>>,
    /// The slot is ours until we give it up, so this cannot go stale. `None` once joined.
    slot: Option<HeldSlot>,
    output: PhantomData<fn() -> T>,
}

/// Attached to a task that stands for work elsewhere, which holds the loop by itself.
#[derive(Clone)]
pub struct OnKeepAlive(pub Rc<KeepAliveSetter>);

type KeepAliveSetter = dyn Fn(&Core, bool);

/// A slot's index, inverted. With its `None` in the same word, a handle is passed in registers.
#[derive(Clone, Copy)]
struct HeldSlot(NonZeroU32);

impl<T> JoinHandle<T> {
    /// Queues `body`, which must be that of a future with the output `T`.
    #[inline]
    pub(crate) fn spawn(core: &Core, body: Body, priority: Priority, location: Location) -> Self {
        JoinHandle::holding(core, spawn::joinable(core, body, priority, location))
    }

    /// The handle of a future with the output `T`, which has none yet.
    pub(crate) fn of(core: &Core, task: TaskId) -> Self {
        let mut table = core.tasks().table();
        let slot = table.slot(task.index);
        slot.state = slot.state.with_handle(true);
        JoinHandle::holding(core, task)
    }

    #[inline]
    fn holding(core: &Core, task: TaskId) -> Self {
        let slot = NonZeroU32::new(!task.index).map(HeldSlot);
        JoinHandle { outputs: core.outputs().clone(), slot, output: PhantomData }
    }

    /// Changes the task, unless it has finished.
    pub(crate) fn update<R>(&self, change: impl FnOnce(&Core, TaskId) -> R) -> Option<R> {
        let index = self.index().filter(|_| !self.is_finished())?;
        context::update(self.outputs.owner(), |core| {
            let task = core.tasks().table().slot(index).id(index);
            change(core, task)
        })
    }

    #[inline]
    fn index(&self) -> Option<u32> {
        self.slot.map(|HeldSlot(inverted)| !inverted.get())
    }

    /// Stops the future. It is not polled again, and is dropped in a `Control` task, after which
    /// the handle gives [`JoinError::Cancelled`]. A future that has finished keeps its output.
    pub fn abort(&self) {
        self.update(lifecycle::cancel);
    }

    /// Makes a guard that aborts the future when it is dropped.
    pub fn abort_on_drop(self) -> AbortOnDrop<T> {
        AbortOnDrop(self)
    }

    /// Moves the task to `priority`, out of any [`TaskQueue`](crate::scheduler::TaskQueue). If it
    /// is queued it keeps its age, and its wakers stay valid.
    pub fn set_priority(&self, priority: Priority) {
        self.update(|core, task| lifecycle::set_priority(core, task, priority));
    }

    /// Says whether [`run`](crate::EventLoop::run) waits for the future, as it does at first. If
    /// not, the future runs only while something else keeps the loop going: right for an idle
    /// connection in a pool, or a periodic clean-up.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_keep_alive(&self, keep_alive: bool) {
        self.update(|core, task| {
            core.tasks().set_keep_alive(task, keep_alive);
            if let Some(OnKeepAlive(pass_on)) = core.tasks().attachment(task) {
                pass_on(core, keep_alive);
            }
        });
    }

    /// Whether awaiting the handle would return at once.
    pub fn is_finished(&self) -> bool {
        let Some((core, index)) = self.outputs.owner().upgrade().zip(self.index()) else {
            return true;
        };
        core.presence() == Presence::Gone
            || core.tasks().table().slot(index).state.stage() == Stage::Finished
    }
}

impl<T: 'static> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let index = self.index().expect("frameloop: a `JoinHandle` was polled after it returned");
        let mut output = None::<T>;
        let taken = context::try_with(|core| {
            let Some(core) = core.filter(|core| Rc::ptr_eq(core.outputs(), &self.outputs)) else {
                let mut body = take_or_wait_elsewhere(&self.outputs, index, cx)?;
                return Some(body.as_mut().take_output(&mut output));
            };
            let mut body = take_or_wait(core, index, cx)?;
            let taken = body.as_mut().take_output(&mut output);
            core.pool().discard(body);
            Some(taken)
        });
        let Some(taken) = taken else { return Poll::Pending };
        self.slot = None;
        Poll::Ready(taken.map(|()| output.expect("a finished future has an output")))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(index) = self.index() {
            detach(&self.outputs, index);
        }
    }
}

#[inline(always)]
fn take_or_wait(core: &Core, index: u32, cx: &Context<'_>) -> Option<Body> {
    let body = core.tasks().table().remove_if_finished(index);
    if body.is_none() {
        wait(core, index, cx);
    }
    body
}

#[cold]
fn take_or_wait_elsewhere(outputs: &Outputs<Core>, index: u32, cx: &Context<'_>) -> Option<Body> {
    outputs.remove(index).or_else(|| take_or_wait(&*outputs.owner().upgrade()?, index, cx))
}

fn wait(core: &Core, index: u32, cx: &Context<'_>) {
    assert!(
        core.running().task().is_none_or(|running| running.index != index),
        "frameloop: a task awaited its own `JoinHandle`, which would never return"
    );
    let mut waker = Some(cx.waker().clone());
    let mut table = core.tasks().table();
    let joiner = table.slot(index).body.as_mut().and_then(|body| body.as_mut().joiner());
    let is_stored = joiner.map(|joiner| std::mem::swap(joiner, &mut waker)).is_some();
    drop(table);
    if !is_stored {
        // The task is further up this stack, so ask again once it has returned.
        cx.waker().wake_by_ref();
    }
}

fn detach(outputs: &Outputs<Core>, index: u32) {
    let Some(core) = outputs.owner().upgrade().filter(|core| core.presence() != Presence::Gone)
    else {
        return drop(outputs.remove(index));
    };
    let mut table = core.tasks().table();
    let slot = table.slot(index);
    slot.state = slot.state.with_handle(false);
    let location = slot.location;
    let output = table.remove_if_finished(index);
    drop(table);
    if let Some(output) = output {
        context::update(outputs.owner(), |core| {
            core.isolate(location, || core.pool().discard(output));
        });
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
