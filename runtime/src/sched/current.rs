//! The scope and priority of the running code.

use super::scope::Scope;
use crate::core::Core;
use crate::sched::priority::Priority;
use crate::task::TaskId;

/// The scope of the running code. A task's scope is computed only on demand.
#[inline(always)]
pub fn scope(core: &Core) -> Scope {
    let running = core.running();
    // This avoids `or_else`, which is not inlined, and then copies the scope slowly.
    match (running.map_scope(Scope::clone), running.task()) {
        (Some(scope), _) => scope,
        (None, Some(task)) => core.tasks().scope(task),
        (None, None) => Scope::default(),
    }
}

#[inline]
pub fn priority(core: &Core) -> Priority {
    let running = core.running();
    let of_task = || core.tasks().priority(running.task()?);
    running.map_scope(Scope::priority).or_else(of_task).unwrap_or_default()
}

/// The running task, unless the running code has a scope of its own, as a microtask has.
#[inline]
pub fn task(core: &Core) -> Option<TaskId> {
    core.running().task().filter(|_| !core.running().has_scope())
}
