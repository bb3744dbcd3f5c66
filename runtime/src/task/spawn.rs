//! Adding tasks. Each function panics at the loop's limit, unless it says otherwise.

use std::mem::ManuallyDrop;

use super::body::Body;
use super::cell::{CellRef, NewCell};
use super::id::{TaskId, WakerId};
use super::state::Kind;
use super::table::NewTask;
use super::wake;
use crate::core::{Core, Location, context};
use crate::sched::priority::Priority;
use crate::sched::{Placement, notify};

/// Queues `f` in a built-in queue.
#[inline]
pub fn post(core: &Core, priority: Priority, location: Location, f: impl FnOnce(&Core) + 'static) {
    core.tasks().assert_room();
    callback(core, Body::closure(core.pool(), || context::current(f)), priority, location);
}

/// Queues `f` anywhere.
pub fn post_in(core: &Core, placement: Placement, location: Location, f: impl FnOnce() + 'static) {
    let body = Body::closure(core.pool(), f);
    wake::enqueue(core, add(core, body, Kind::Callback, placement, location));
}

/// Queues a callback in a built-in queue, whatever the limit.
#[inline(never)]
pub fn callback(core: &Core, body: Body, priority: Priority, location: Location) -> WakerId {
    submit(core, NewTask { body, kind: Kind::Callback, priority, location })
}

/// Queues a future in a built-in queue.
#[inline(never)]
pub(super) fn future(
    core: &Core,
    cell: NewCell,
    priority: Priority,
    location: Location,
) -> CellRef {
    core.tasks().assert_room();
    let (body, cell) = cell.split();
    // Nothing below panics, and leaving the reference out of unwinding keeps it in registers.
    let cell = ManuallyDrop::new(cell);
    cell.set_slot(submit(core, NewTask { body, kind: Kind::Future, priority, location }).index());
    ManuallyDrop::into_inner(cell)
}

#[inline(always)]
fn submit(core: &Core, new: NewTask) -> WakerId {
    let task = core.tasks().table().insert(new, core.now(), true);
    wake::note_queued(core, task);
    task
}

/// Adds a task to a built-in queue, without queueing it.
pub(super) fn add_plain(core: &Core, new: NewTask) -> TaskId {
    core.tasks().assert_room();
    let mut table = core.tasks().table();
    let index = table.insert(new, core.now(), false).index();
    table.slot(index).id(index)
}

/// Adds a task anywhere, without queueing it.
pub fn add(
    core: &Core,
    body: Body,
    kind: Kind,
    placement: Placement,
    location: Location,
) -> TaskId {
    let task = add_plain(core, NewTask { body, kind, priority: Priority::default(), location });
    core.tasks().table().place(task.index(), placement);
    notify::flush(core);
    task
}
