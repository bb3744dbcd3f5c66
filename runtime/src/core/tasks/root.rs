//! The future that `block_on` drives: a task like any other, except that it borrows the stack.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::body::{Body, Runnable};
use super::id::TaskId;
use super::state::Kind;
use super::{spawn, wake};
use crate::core::errors::{Caught, catch};
use crate::core::scheduling::{Scope, shifts};
use crate::core::{Core, Location};

/// Queues `future`, and calls `drive` with a flag that is set once it has ended.
///
/// Returns its output or its panic, unless `drive` returned too soon.
pub fn run<F: Future>(
    core: &Core,
    future: Pin<&mut F>,
    location: Location,
    drive: impl FnOnce(&Cell<bool>),
) -> Option<Result<F::Output, Caught>> {
    let ended = Cell::new(false);
    let mut result = None;
    {
        let root: Pin<Box<dyn Runnable + '_>> =
            Box::pin(Root { future, location, result: &mut result, ended: &ended });
        // SAFETY: only the lifetime changes. The body leaves the table for good before this block
        // ends: the loop drops it in the poll that sets `ended`, and otherwise `Withdraw` does,
        // even when unwinding. `drive` cannot return or unwind from within a poll of it.
        let root = unsafe { std::mem::transmute::<Pin<Box<dyn Runnable + '_>>, Body>(root) };
        let task = spawn::add(core, root, Kind::Future, Scope::default().into(), location);
        let _withdraw = Withdraw { core, task, ended: &ended };
        wake::enqueue(core, task);
        drive(&ended);
    }
    result
}

struct Root<'a, F: Future> {
    future: Pin<&'a mut F>,
    location: Location,
    result: &'a mut Option<Result<F::Output, Caught>>,
    ended: &'a Cell<bool>,
}

impl<F: Future> Runnable for Root<'_, F> {
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        *self.result = match catch(self.location, || self.future.as_mut().poll(cx)) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Some(Ok(output)),
            Err(caught) => Some(Err(caught)),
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
            let remains = self.core.tasks().table().remove(self.task.index);
            drop(remains);
            shifts::announce(self.core);
        }
    }
}
