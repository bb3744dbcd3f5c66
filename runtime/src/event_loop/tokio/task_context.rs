//! Polling the loop's own tasks as tokio polls its tasks.
//!
//! Only `Runtime::block_on` sets tokio's cooperative budget and its guards against blocking, and
//! the budget is renewed only when that call yields to its runtime. A yield to the driven runtime
//! would run its tasks and make a system call, so polls use a second runtime that has neither tasks
//! nor I/O.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, Waker};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::coop;

use crate::core::Core;

pub struct TaskContext(Runtime);

impl TaskContext {
    pub fn new() -> io::Result<TaskContext> {
        Builder::new_current_thread().build().map(TaskContext)
    }

    /// Calls `poll` with `driven` as the current runtime. Returns whether a task that it polled
    /// is waiting in tokio's `yield_now`.
    pub fn poll(&self, core: &Core, driven: &Handle, poll: &mut dyn FnMut()) -> bool {
        let last_queued = || core.tasks().table().selector.last_age();
        let mut after_poll = None;
        self.0.block_on(poll_fn(|cx| {
            if let Some((had_budget, queued)) = after_poll {
                return Poll::Ready(had_budget && queued != last_queued());
            }
            let _entered = driven.enter();
            poll();
            after_poll = Some((coop::has_budget_remaining(), last_queued()));
            // tokio holds back the waker of a task that yields until this future has yielded too.
            cx.waker().wake_by_ref();
            Poll::Pending
        }))
    }

    /// Unlike a plain drop, this is allowed inside another runtime.
    pub fn shut_down(self) {
        self.0.shutdown_background();
    }
}

/// Calls `poll`, and gives back the budget that it spent, so that the next task has as much.
#[inline(always)]
pub fn refunding(poll: impl FnOnce()) {
    // This takes one unit, and on being dropped restores the budget that it found.
    let _restore = coop::poll_proceed(&mut Context::from_waker(Waker::noop()));
    poll();
}
