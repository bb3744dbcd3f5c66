//! Spawning in a scope whose signal may abort, or whose queue may close.

use std::sync::Arc;

use crate::core::context::WeakCore;
use crate::core::{Core, Location};
use crate::sched::AbortReason;
use crate::sched::{Placement, Scope};
use crate::task::supervision::{self, Place, Supervised, Supervisor};
use crate::task::{JoinHandle, NewFuture, TaskId, lifecycle, wake};

/// Why new work cannot be queued in `scope`, if it cannot.
pub fn refusal(scope: &Scope) -> Option<AbortReason> {
    let aborted = scope.signal.as_ref().and_then(|token| token.reason().cloned());
    aborted.or_else(|| scope.is_closed().then_some(AbortReason::Closed))
}

/// Queues `future`. If the scope refuses it, the task is aborted at once.
pub fn spawn<T>(
    core: &Core,
    Inheriting { future, supervisor }: Inheriting<T>,
    placement: Placement,
    location: Location,
) -> (JoinHandle<T>, TaskId) {
    let (is_refused, token) = (refusal(&placement.scope).is_some(), placement.scope.signal.clone());
    let (handle, task) = future.add(core, placement, location);
    if is_refused {
        lifecycle::cancel(core, task);
        return (handle, task);
    }
    if let Some(token) = token {
        let owner = WeakCore::of(core);
        let listener = token.listen(location, move |_| {
            owner.update(|core| lifecycle::cancel(core, task));
        });
        core.tasks().attach(task, listener);
    }
    wake::enqueue(core, task);
    if let Some(supervisor) = supervisor {
        supervision::follow(core, task, Place::Loop(core.id().0), supervisor);
    }
    (handle, task)
}

/// A new future, under the supervision of the running task if that has any.
pub struct Inheriting<T> {
    future: NewFuture<T>,
    supervisor: Option<Arc<dyn Supervisor>>,
}

impl<T> Inheriting<T> {
    #[track_caller]
    pub fn new<F: Future<Output = T> + 'static>(caller: &str, future: F) -> Self {
        let supervisor = supervision::inherit();
        let future = match supervisor.clone() {
            Some(supervisor) => NewFuture::new(caller, Supervised::new(supervisor, future)),
            None => NewFuture::new(caller, future),
        };
        Inheriting { future, supervisor }
    }
}
