//! Queueing a task that waits.

use super::id::TaskId;
use crate::core::Core;
use crate::core::probe::Arrival;

/// Queues a future, unless it is queued already. `task` may be stale.
#[inline(always)]
pub fn future(core: &Core, task: TaskId) {
    if core.probe().is_watching() || core.tasks().table().try_wake(task, core.now()).is_none() {
        unusual_future(core, task);
    }
}

#[inline(never)]
fn unusual_future(core: &Core, task: TaskId) {
    if core.tasks().table().wake(task, core.now()) && !core.probe().is_yield(task) {
        note_queued(core, task);
    }
}

/// Queues a task of either kind that is known to exist, unless it is queued already.
pub fn enqueue(core: &Core, task: TaskId) {
    if core.tasks().table().enqueue(task.index, core.now()) {
        note_queued(core, task);
    }
}

#[inline(always)]
pub(super) fn note_queued(core: &Core, task: TaskId) {
    if core.probe().is_watching() {
        core.probe().note_queued(task, core.clock().glance());
    }
}

/// Calls `enqueue`. If that queues the task which it returns, `correct` says how it really arrived.
#[inline]
pub fn backdated(
    core: &Core,
    correct: impl FnOnce(&mut Arrival),
    enqueue: impl FnOnce() -> TaskId,
) {
    let last_age = || core.tasks().last_age();
    let before = core.probe().is_watching().then(last_age);
    let task = enqueue();
    if before.is_some_and(|before| before != last_age()) {
        core.probe().change_arrival(task, correct);
    }
}
