//! The future that `block_on` drives: a task like any other, except that it borrows the stack.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::body::{Body, Runnable};
use super::id::TaskId;
use super::state::Kind;
use super::{spawn, wake};
use crate::core::errors::{Caught, catch};
use crate::core::{Core, Location};
use crate::sched::{Scope, notify};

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
    let result = Cell::new(None);
    {
        let root: Box<dyn Runnable + '_> =
            Box::new(Root { future: future.into(), location, result: &result, ended: &ended });
        // SAFETY: only the lifetime changes. The body leaves the table for good before this block
        // ends: the loop drops it in the poll that sets `ended`, and otherwise `Withdraw` does,
        // even when unwinding. `drive` cannot return or unwind from within a poll of it.
        let root =
            unsafe { std::mem::transmute::<Box<dyn Runnable + '_>, Box<dyn Runnable>>(root) };
        let root = Body::new(root);
        let task = spawn::add(core, root, Kind::Future, Scope::default().into(), location);
        let _withdraw = Withdraw { core, task, ended: &ended };
        wake::enqueue(core, task);
        drive(&ended);
    }
    result.into_inner()
}

struct Root<'a, F: Future> {
    future: RefCell<Pin<&'a mut F>>,
    location: Location,
    result: &'a Cell<Option<Result<F::Output, Caught>>>,
    ended: &'a Cell<bool>,
}

impl<F: Future> Runnable for Root<'_, F> {
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        let result = match catch(self.location, || self.future.borrow_mut().as_mut().poll(cx)) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Ok(output),
            Err(caught) => Err(caught),
        };
        self.result.set(Some(result));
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
            let mut table = self.core.tasks().table();
            let remains =
                (table.slot(self.task.index()).body.take(), table.remove(self.task.index()));
            drop(table);
            drop(remains);
            notify::flush(self.core);
        }
    }
}
