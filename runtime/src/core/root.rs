//! The future that `block_on` drives: a task like any other, except that it borrows the stack.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::thread;

use super::body::{Body, Runnable};
use super::ids::TaskId;
use super::table::Role;
use super::tasks::lane_of;
use super::{Core, Location};
use crate::ground::priority::Priority;

/// Queues `future`, and calls `drive` with a flag that is set once it has ended.
///
/// Returns its output or its panic, unless `drive` returned too soon.
pub fn run<F: Future>(
    core: &Core,
    future: Pin<&mut F>,
    location: Location,
    drive: impl FnOnce(&Cell<bool>),
) -> Option<thread::Result<F::Output>> {
    let ended = Cell::new(false);
    let mut result = None;
    {
        let root: Pin<Box<dyn Runnable + '_>> =
            Box::pin(Root { future, result: &mut result, ended: &ended });
        // SAFETY: only the lifetime changes. The body leaves the table for good before this block
        // ends: the loop drops it in the poll that sets `ended`, and otherwise `Withdraw` does,
        // even when unwinding. `drive` cannot return or unwind from within a poll of it.
        let root = unsafe { std::mem::transmute::<Pin<Box<dyn Runnable + '_>>, Body>(root) };
        let task = core.add_task(root, Role::Future, lane_of(Priority::default()), location);
        let _withdraw = Withdraw { core, task, ended: &ended };
        core.enqueue(task);
        drive(&ended);
    }
    result
}

struct Root<'a, F: Future> {
    future: Pin<&'a mut F>,
    result: &'a mut Option<thread::Result<F::Output>>,
    ended: &'a Cell<bool>,
}

impl<F: Future> Runnable for Root<'_, F> {
    fn poll(mut self: Pin<&mut Self>, _: &Core, cx: &mut Context<'_>) -> Poll<()> {
        *self.result = match catch_unwind(AssertUnwindSafe(|| self.future.as_mut().poll(cx))) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Some(Ok(output)),
            Err(payload) => Some(Err(payload)),
        };
        self.ended.set(true);
        Poll::Ready(())
    }
}

struct Withdraw<'a> {
    core: &'a Core,
    task: TaskId,
    ended: &'a Cell<bool>,
}

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        if !self.ended.get() {
            let remains = self.core.table.borrow_mut().remove(self.task.index);
            drop(remains);
        }
    }
}
