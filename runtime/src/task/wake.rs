//! Queueing a task that waits.

use super::id::{TaskId, WakerId};
use crate::core::Core;
use crate::core::probe::Arrival;

/// Queues a future, unless it is queued already or has ended.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn future(core: &Core, task: WakerId) {
    let is_new = core.tasks().table().wake(task, core.now());
    if is_new && core.probe().is_watching() && !core.probe().is_yield(task) {
        note_queued_now(core, task);
    }
}

/// Queues a task of either kind that is known to exist, unless it is queued already.
pub fn enqueue(core: &Core, task: TaskId) {
    if core.tasks().table().enqueue(task.index(), core.now()) {
        note_queued(core, task.waker);
    }
}

#[inline(always)]
pub(super) fn note_queued(core: &Core, task: WakerId) {
    if core.probe().is_watching() {
        note_queued_now(core, task);
    }
}

#[inline(never)]
fn note_queued_now(core: &Core, task: WakerId) {
    core.probe().note_queued(task, core.clock().peek());
}

/// Calls `enqueue`. If that queues the task which it returns, `correct` says how it really arrived.
#[inline]
pub fn backdated(
    core: &Core,
    correct: impl FnOnce(&mut Arrival),
    enqueue: impl FnOnce() -> WakerId,
) {
    let last_age = || core.tasks().table().selector.last_age();
    let before = core.probe().is_watching().then(last_age);
    let task = enqueue();
    if before.is_some_and(|before| before != last_age()) {
        core.probe().change_arrival(task, correct);
    }
}
