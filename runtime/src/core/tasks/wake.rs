//! Queueing a task that waits.

use super::id::TaskId;
use crate::core::Core;
use crate::core::probe::Note;
use crate::ground::instant::Instant;

/// Queues a future, unless it is queued already. `task` may be stale.
#[inline(always)]
pub fn future(core: &Core, task: TaskId) {
    if core.probe().is_watching() || !core.tasks().table().try_wake(task, core.now()) {
        unusual_future(core, task);
    }
}

#[cold]
#[inline(never)]
fn unusual_future(core: &Core, task: TaskId) {
    if core.tasks().is_live_future(task) {
        enqueue(core, task);
    }
}

/// Queues a task of either kind that is known to exist, unless it is queued already.
pub fn enqueue(core: &Core, task: TaskId) {
    let is_watching = core.probe().is_watching();
    let now = if is_watching { core.clock().now() } else { core.now() };
    if core.tasks().table().enqueue(task.index, now) && is_watching {
        core.probe().note(Note::Posted(task));
    }
}

/// Calls `enqueue`. If that queues the task which it returns, notes that the task has been held up
/// since `ready_at`, by whatever kept the loop from taking it in.
#[inline]
pub fn backdated(core: &Core, ready_at: Instant, enqueue: impl FnOnce() -> TaskId) {
    let last_age = || core.tasks().last_age();
    let before = core.probe().is_watching().then(last_age);
    let task = enqueue();
    if before.is_some_and(|before| before != last_age()) && ready_at < Instant::NEVER {
        core.probe().backdate(task, last_age(), ready_at);
    }
}
