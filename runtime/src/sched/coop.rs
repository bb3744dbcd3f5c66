//! The cooperative budget, which makes a source that is always ready yield.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use crate::core::{Core, context};
use crate::remote::OffLoop;
use crate::sys::HAS_THREADS;
use crate::task::waker;

/// A call that does nothing costs one unit. A cheap one, such as taking a free lock, costs this.
const COST_OF_CHEAP_OPERATION: u32 = 64;
const COST_OF_OPERATION: u32 = 8 * COST_OF_CHEAP_OPERATION;
const BUDGET: u32 = 32 * COST_OF_OPERATION;

/// A foreign `block_on` within a task polls again without returning to the loop. Once refusals to a
/// foreign waker have cost this much, the budget is renewed so that such a call can finish.
const COST_OF_RENEWAL: u32 = 128 * COST_OF_OPERATION;

/// Is ready if the running task may do one more operation. Otherwise the task is queued anew.
#[inline]
pub fn poll_proceed(core: &Core, cx: &Context<'_>) -> Poll<()> {
    if spend(core, COST_OF_OPERATION) { Poll::Ready(()) } else { refuse(core, cx) }
}

/// Like [`poll_proceed`], for a cheap operation that also works outside any loop or task.
#[inline]
pub fn poll_proceed_cheaply(core: Option<&Core>, cx: &Context<'_>) -> Poll<()> {
    poll_spend(core, cx, COST_OF_CHEAP_OPERATION)
}

#[inline]
fn poll_spend(core: Option<&Core>, cx: &Context<'_>, cost: u32) -> Poll<()> {
    match core {
        Some(core) if spend(core, cost) => Poll::Ready(()),
        _ => poll_without_budget(core, cx, cost),
    }
}

#[cold]
#[inline(never)]
fn poll_without_budget(core: Option<&Core>, cx: &Context<'_>, cost: u32) -> Poll<()> {
    match core {
        Some(core) if is_in_poll(core) => refuse(core, cx),
        None if HAS_THREADS => poll_spend_off_loop(cx, cost),
        _ => Poll::Ready(()),
    }
}

/// An offloaded future has a budget too. Code on any other thread has none.
fn poll_spend_off_loop(cx: &Context<'_>, cost: u32) -> Poll<()> {
    let Some(off_loop) = OffLoop::current().filter(|it| it.task.is_some()) else {
        return Poll::Ready(());
    };
    let used = off_loop.operations.get() + cost;
    off_loop.operations.set(if used > BUDGET + COST_OF_RENEWAL { 0 } else { used });
    if used <= BUDGET {
        return Poll::Ready(());
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// [`poll_proceed_cheaply`] for the current loop, if any.
#[inline]
pub fn poll_ready<T>(cx: &Context<'_>, value: impl FnOnce() -> T) -> Poll<T> {
    context::try_with(|core| poll_proceed_cheaply(core, cx)).map(|()| value())
}

/// The future form of [`poll_ready`].
#[cfg_attr(target_family = "wasm", allow(dead_code))]
pub fn proceed() -> impl Future<Output = ()> {
    poll_fn(|cx| poll_ready(cx, || ()))
}

/// Like [`poll_ready`], for a call that does nothing, such as a socket's flush. It costs very little,
/// since one task may flush thousands of idle connections in each poll, and must still serve the last.
#[inline]
#[cfg_attr(target_family = "wasm", allow(dead_code))]
pub fn poll_no_op<T>(cx: &Context<'_>, value: T) -> Poll<T> {
    context::try_with(|core| poll_spend(core, cx, 1)).map(|()| value)
}

/// Gives back an operation that found nothing to do, so that waiting on many sources is free.
#[inline]
pub fn refund(core: &Core) {
    core.running().operations.update(|used| used.saturating_sub(COST_OF_OPERATION));
}

#[inline]
fn spend(core: &Core, cost: u32) -> bool {
    let operations = &core.running().operations;
    operations.update(|used| used.saturating_add(cost));
    operations.get() <= BUDGET
}

fn is_in_poll(core: &Core) -> bool {
    core.running().task().is_some()
        || core.parker().driver().is_some_and(|driver| driver.is_running())
}

#[cold]
fn refuse(core: &Core, cx: &Context<'_>) -> Poll<()> {
    if core.running().operations.get() > BUDGET + COST_OF_RENEWAL
        && waker::task_of(cx.waker(), core.id()).is_none()
    {
        core.running().renew_budget();
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// Limits a stream to one item for each run of a task.
#[derive(Default)]
pub struct OnePerTask {
    /// How many polls the loop had begun when the last item went out.
    served_in: Option<u64>,
}

impl OnePerTask {
    /// Is ready if an item may go out now. Otherwise the task is queued anew.
    pub fn poll_turn(&mut self, cx: &Context<'_>) -> Poll<()> {
        context::try_with(|core| {
            let Some(core) = core else { return Poll::Ready(()) };
            let running = core.running();
            if self.served_in == Some(running.polls.get()) {
                // The task's other branches keep their budget, unless this may be a foreign `block_on`.
                if waker::task_of(cx.waker(), core.id()).is_some() {
                    return refuse(core, cx);
                }
                running.operations.update(|used| used.max(BUDGET));
                ready!(poll_proceed(core, cx));
            }
            self.served_in = Some(running.polls.get());
            Poll::Ready(())
        })
    }
}
