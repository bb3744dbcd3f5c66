//! Polling a task, and the ways in which it ends.

use std::task::{Context, Poll};

use super::body::Body;
use super::id::TaskId;
use super::slot::Taken;
use super::state::Kind;
use super::{spawn, wake, waker};
use crate::core::errors::{Panic, catch};
use crate::core::probe::Span;
use crate::core::{Core, Location, context};
use crate::reactor::Driver;
use crate::sched::{Link, Node, Placement, notify, queue_control};
use crate::sys::HAS_FAST_PATHS;

/// Polls a task, or drops it if it was aborted. `interrupted` is the task further up the stack.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn poll(core: &Core, driver: Option<&dyn Driver>, task: Taken, interrupted: Option<TaskId>) {
    match driver {
        None => poll_directly(core, task, interrupted),
        Some(driver) => poll_in_driver(core, driver, task, interrupted),
    }
}

#[cold]
#[inline(never)]
fn poll_in_driver(core: &Core, driver: &dyn Driver, task: Taken, interrupted: Option<TaskId>) {
    let (id, mut task) = (task.id, Some(task));
    driver.poll_task(id, &mut || {
        if let Some(task) = task.take() {
            poll_directly(core, task, interrupted);
        }
    });
}

#[inline(always)]
fn poll_directly(core: &Core, task: Taken, interrupted: Option<TaskId>) {
    let Taken { id, mut body, state, location } = task;
    if state.is_aborted() {
        return fail(core, id.index(), body, None);
    }
    let waker = waker::new(core.id(), id.waker);
    let spent = core.running().begin_poll(id, interrupted);
    let polled = catch(location, || body.poll(&mut Context::from_waker(&waker)));
    core.running().end_poll(interrupted, spent);
    match polled {
        Ok(Poll::Pending) => {
            if core.tasks().table().slot(id.index()).put_back(body).is_awaited() {
                notify::end_turn(core, id.index());
            }
        }
        Ok(Poll::Ready(())) => retire(core, id.index(), body),
        Err(caught) => fail(core, id.index(), body, Some(core.errors().report_panic(caught))),
    }
}

/// Polls a future out of turn, or if its queue is paused, once that is resumed. It may have ended.
#[inline]
pub fn resume(core: &Core, task: TaskId) {
    poll_out_of_turn(core, task, WhilePaused::Postpone);
}

/// Polls a future out of turn, even if its queue is paused. It may have ended.
pub fn poll_now(core: &Core, task: TaskId) {
    poll_out_of_turn(core, task, WhilePaused::Poll);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WhilePaused {
    Postpone,
    Poll,
}

/// Polls a future without queueing it. The poll also serves any wake that had queued it.
fn poll_out_of_turn(core: &Core, id: TaskId, while_paused: WhilePaused) {
    let mut table = core.tasks().table();
    let Some(slot) = table.find(id).filter(|slot| slot.state.is_live_future()) else { return };
    let is_plain = slot.plain_lane().is_some();
    if !is_plain && while_paused == WhilePaused::Postpone && table.scope(id.index()).is_paused() {
        drop(table);
        return postpone(core, id);
    }
    let slot = table.slot(id.index());
    let is_queued = slot.position.is_some();
    let Some(task) = slot.take(id.index()) else {
        // The task is further up the stack, where a host has run a checkpoint.
        drop(table);
        return wake::future(core, id.waker);
    };
    if is_queued {
        table.dequeue(id.index());
    }
    drop(table);
    if HAS_FAST_PATHS && is_plain && !core.running().has_scope() {
        return poll(core, core.parker().driver(), task, core.running().task());
    }
    poll_in_own_scope(core, task);
}

/// Queues a callback that resumes the future after the pause. A wake is not enough, since an async
/// function that awaits a promise does not keep the loop alive.
#[cold]
fn postpone(core: &Core, task: TaskId) {
    let placement = Placement { link: Link::Child(task), ..core.tasks().scope(task).into() };
    let resume = move || context::current(|core| resume(core, task));
    spawn::post_in(core, placement, core.tasks().location(task), resume);
}

#[inline(never)]
fn poll_in_own_scope(core: &Core, task: Taken) {
    let (id, running) = (task.id, core.running());
    let (name, queue) = core.tasks().table().name_and_queue(id.index());
    let poll = || running.within(None, || poll(core, core.parker().driver(), task, running.task()));
    let poll = || queue_control::charged(core, queue.as_ref(), poll);
    match name {
        Some(name) => core.span(Span::resumed(&name), poll),
        None => poll(),
    }
}

/// Stops a task of either kind. It may have ended.
///
/// A future is dropped in a task of its own, so that its destructors run with none of the caller's
/// state borrowed. A callback is dropped now, or if it is running, when it returns.
pub fn cancel(core: &Core, task: TaskId) {
    let (mut table, index) = (core.tasks().table(), task.index());
    let Some(state) = table.find(task).map(|slot| slot.state) else { return };
    if let Some(aborted) = state.aborted() {
        table.dequeue(index);
        table.set_state(index, aborted);
        table.enqueue(index, core.now());
    } else if state.kind() == Kind::Callback {
        table.dequeue(index);
        let body = table.slot(index).body.take();
        drop(table);
        if let Some(body) = body {
            retire(core, index, body);
        }
    }
}

/// Drops every task. Returns whether there was one.
pub fn drop_all(core: &Core) -> bool {
    let tasks: Vec<_> = core.tasks().table().iter().map(|(task, _)| task).collect();
    for &task in &tasks {
        let mut table = core.tasks().table();
        // An earlier destructor may have cancelled this task.
        if table.find(task).is_none() {
            continue;
        }
        let body = table.slot(task.index()).body.take();
        drop(table);
        if let Some(body) = body {
            fail(core, task.index(), body, None);
        }
    }
    !tasks.is_empty()
}

/// Ends a task whose body is out of its slot, and whose future is gone.
#[inline(never)]
fn retire(core: &Core, index: u32, body: Body) {
    let mut table = core.tasks().table();
    let location = table.slot(index).location;
    let node = table.remove(index);
    let (joiner, unshared) = body.finish();
    let joiner = joiner.map(|key| table.joiners.remove(key).waker);
    drop(table);
    if let Some(node) = node {
        drop_node(core, location, node);
    }
    if let Some(unshared) = unshared {
        core.isolate(location, move || unshared.discard(core.pool()));
    }
    if let Some(joiner) = joiner {
        core.isolate(location, move || joiner.wake());
    }
}

#[inline(never)]
fn drop_node(core: &Core, location: Location, mut node: Box<Node>) {
    for attachment in node.attachments.drain(..) {
        core.isolate(location, || drop(attachment));
    }
    core.isolate(location, || drop(node));
    notify::flush(core);
}

/// Ends a task that will have no output. Its future is dropped before its handle is woken.
#[cold]
fn fail(core: &Core, index: u32, mut body: Body, panic: Option<Panic>) {
    let location = core.tasks().table().slot(index).location;
    core.isolate(location, || body.drop_future());
    if let Some(panic) = panic {
        core.isolate(location, || body.set_panic(panic));
    }
    retire(core, index, body);
}
