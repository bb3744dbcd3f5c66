//! Changes a task's priority, permanently or by a boost.

use super::notify;
use crate::core::Core;
use crate::sched::priority::Priority;
use crate::task::TaskId;

/// Gives a live future and its children `priority`. The future may have ended.
pub fn set(core: &Core, task: TaskId, priority: Priority) {
    if core.tasks().is_live_future(task) {
        core.queues().note_change_to(priority);
        core.tasks().table().set_priority(task.index(), priority);
        notify::flush(core);
    }
}

/// Takes back the boost `old` and gives `new`, unless the task has ended.
///
/// The task must be [observed](notify::observe). No observer is called until `notify::flush`.
pub fn exchange_boost(core: &Core, task: TaskId, old: Option<Priority>, new: Option<Priority>) {
    let mut table = core.tasks().table();
    if old != new && table.find(task).is_some() {
        core.queues().note_change_to(new.unwrap_or(Priority::Idle));
        table.exchange_boost(task.index(), old, new);
    }
}
