//! Polling a task, and the ways in which it ends.

use std::task::{Context, Poll};

use super::body::{self, Body};
use super::id::TaskId;
use super::slot::Extras;
use super::state::{Kind, Stage};
use super::store::Taken;
use super::{wake, waker};
use crate::core::errors::{JoinError, catch};
use crate::core::probe::Span;
use crate::core::scheduling::shifts;
use crate::core::{Core, Location};
use crate::ground::priority::Priority;

/// Polls a task, or drops it if it was aborted. `interrupted` is the task further up the stack.
#[inline(always)]
pub fn poll(core: &Core, task: Taken, interrupted: Option<TaskId>) {
    let Taken { id, mut body, state, location } = task;
    if state.is_aborted() {
        return fail(core, id.index, body, JoinError::Cancelled);
    }
    let waker = waker::new(core.id(), id);
    let spent = core.running().begin_poll(id, interrupted);
    let polled = catch(location, || body.as_mut().poll(&mut Context::from_waker(&waker)));
    core.running().end_poll(interrupted, spent);
    match polled {
        Ok(Poll::Pending) => core.tasks().table().slot(id.index).put_back(body),
        Ok(Poll::Ready(())) => retire(core, id.index, body),
        Err(caught) => {
            let panic = core.errors().report_panic(caught);
            fail(core, id.index, body, JoinError::Panicked(panic));
        }
    }
}

/// Polls a future out of turn, which serves whatever wakes it was queued for. `id` may be stale.
pub fn poll_now(core: &Core, id: TaskId) {
    let mut table = core.tasks().table();
    if !table.find(id).is_some_and(|slot| slot.state.is_live_future()) {
        return;
    }
    let Some(task) = Taken::from(table.slot(id.index), id.index) else {
        // It is further up the stack, where a host has run a checkpoint.
        drop(table);
        return wake::future(core, id);
    };
    table.dequeue(id.index);
    let is_plain = table.slot(id.index).plain_lane().is_some();
    drop(table);
    if is_plain && !core.running().has_scope() {
        return poll(core, task, core.running().task());
    }
    poll_in_own_scope(core, task);
}

#[inline(never)]
fn poll_in_own_scope(core: &Core, task: Taken) {
    let (name, running) = (core.tasks().name(task.id), core.running());
    let poll = || running.within(None, || poll(core, task, running.task()));
    match name {
        Some(name) => core.span(Span::Resumed(&name), poll),
        None => poll(),
    }
}

/// Stops a task of either kind. `task` may be stale.
///
/// A future is dropped in a task of its own, so that its destructors run with none of the caller's
/// state borrowed. A callback is dropped now, or if it is running, when it returns.
pub fn cancel(core: &Core, task: TaskId) {
    let mut table = core.tasks().table();
    let Some(state) = table.find(task).map(|slot| slot.state) else { return };
    if let Some(aborted) = state.aborted() {
        table.dequeue(task.index);
        table.set_state(task.index, aborted);
        table.enqueue(task.index, core.now());
    } else if state.kind() == Kind::Callback {
        table.dequeue(task.index);
        let body = table.slot(task.index).body.take();
        drop(table);
        if let Some(body) = body {
            retire(core, task.index, body);
        }
    }
}

/// Moves a live future and its followers to the built-in queue of `priority`. `task` may be stale.
pub fn set_priority(core: &Core, task: TaskId, priority: Priority) {
    if core.tasks().is_live_future(task) {
        core.tasks().note_change_to(priority);
        let left = core.tasks().table().move_to(task.index, priority);
        drop(left);
        shifts::announce(core);
    }
}

/// Drops every task that has not finished. Returns whether there was one.
pub fn drop_all(core: &Core) -> bool {
    let table = core.tasks().table();
    let unfinished = table.iter().filter(|(_, slot)| slot.state.stage() != Stage::Finished);
    let tasks: Vec<_> = unfinished.map(|(task, _)| task).collect();
    drop(table);
    for &task in &tasks {
        let mut table = core.tasks().table();
        // An earlier destructor may have cancelled this one.
        let body = table.find(task).is_some().then(|| table.slot(task.index).body.take());
        drop(table);
        if let Some(body) = body.flatten() {
            fail(core, task.index, body, JoinError::Cancelled);
        }
    }
    !tasks.is_empty()
}

/// Leaves the results that nobody has taken to their handles, which may outlive the loop.
pub fn hand_over_outputs(core: &Core) {
    let mut table = core.tasks().table();
    let finished: Vec<_> = table.iter().map(|(task, _)| task.index).collect();
    for index in finished {
        if let Some(body) = table.remove_if_finished(index) {
            core.outputs().insert(index, body);
        }
    }
}

/// Ends a task whose body is out of its slot. The body stays if a `JoinHandle` wants it.
#[inline(never)]
pub(super) fn retire(core: &Core, index: u32, mut body: Body) {
    let mut table = core.tasks().table();
    let slot = table.slot(index);
    let location = slot.location;
    if !slot.state.has_handle() {
        let (extras, _) = table.remove(index);
        drop(table);
        // In this order, so that no attachment outlives the slot that it names.
        if let Some(extras) = extras {
            let_go(core, location, extras);
        }
        core.isolate(location, move || core.pool().discard(body));
        return;
    }
    let joiner = body.as_mut().joiner().and_then(Option::take);
    let extras = table.finish(index, body);
    drop(table);
    if let Some(extras) = extras {
        let_go(core, location, extras);
    }
    if let Some(joiner) = joiner {
        core.isolate(location, move || joiner.wake());
    }
}

#[inline(never)]
fn let_go(core: &Core, location: Location, mut extras: Box<Extras>) {
    for attachment in extras.attachments.drain(..) {
        core.isolate(location, || drop(attachment));
    }
    core.isolate(location, || drop(extras));
    shifts::announce(core);
}

/// Ends a task that will have no output, dropping its body before anyone hears of it.
#[cold]
fn fail(core: &Core, index: u32, mut body: Body, error: JoinError) {
    let location = core.tasks().table().slot(index).location;
    let joiner = body.as_mut().joiner().and_then(Option::take);
    core.isolate(location, || drop(body));
    retire(core, index, body::failed(core.pool(), error));
    if let Some(joiner) = joiner {
        core.isolate(location, move || joiner.wake());
    }
}
