//! Adding tasks. Each function panics at the loop's limit, unless it says otherwise.

use super::body::Body;
use super::id::{RESERVED_SLOTS, TaskId};
use super::state::Kind;
use super::table::{NewTask, lane_of};
use super::wake;
use crate::core::scheduling::{Placement, notify};
use crate::core::{Core, Location, context};
use crate::ground::priority::Priority;

/// Makes sure that one more task fits.
#[inline(always)]
#[track_caller]
pub fn reserve(core: &Core) {
    if core.tasks().unfinished() >= core.tasks().room.get() {
        grow(core);
    }
}

/// The mailbox grows ahead of the table, so that a wake from another thread never allocates.
#[cold]
#[track_caller]
fn grow(core: &Core) {
    let tasks = core.tasks();
    assert!(!tasks.is_full(), "frameloop: a loop holds at most {} tasks", tasks.limit);
    tasks.room.set((2 * tasks.unfinished() + 1).min(tasks.limit));
    core.remote().reserve_wakes(tasks.room.get() + RESERVED_SLOTS);
}

/// Queues `f` in a built-in queue.
#[inline]
pub fn post(core: &Core, priority: Priority, location: Location, f: impl FnOnce(&Core) + 'static) {
    reserve(core);
    callback(core, Body::closure(core.pool(), || context::current(f)), priority, location);
}

/// Queues a callback in a built-in queue, whatever the limit.
#[inline(never)]
pub fn callback(core: &Core, body: Body, priority: Priority, location: Location) -> TaskId {
    submit(core, NewTask { body, kind: Kind::Callback, priority, location })
}

/// Queues a future in a built-in queue.
#[inline(never)]
pub(super) fn future(core: &Core, body: Body, priority: Priority, location: Location) -> TaskId {
    reserve(core);
    submit(core, NewTask { body, kind: Kind::Future, priority, location })
}

#[inline(always)]
fn submit(core: &Core, new: NewTask) -> TaskId {
    let (mut table, lane) = (core.tasks().table(), lane_of(new.priority));
    let task = table.insert(new, core.now());
    table.push(task.index(), lane, core.now());
    drop(table);
    wake::note_queued(core, task.waker);
    task
}

/// Adds a task anywhere, without queueing it.
pub fn add(
    core: &Core,
    body: Body,
    kind: Kind,
    placement: Placement,
    location: Location,
) -> TaskId {
    reserve(core);
    let mut table = core.tasks().table();
    let new = NewTask { body, kind, priority: Priority::default(), location };
    let task = table.insert(new, core.now());
    table.place(task.index(), placement);
    drop(table);
    notify::flush(core);
    task
}
