//! Spawning in a scope whose signal may abort, or whose queue may close.

use crate::abort::{AbortReason, AbortToken};
use crate::core::context::WeakCore;
use crate::core::scheduling::Scope;
use crate::core::tasks::body::Body;
use crate::core::tasks::{JoinHandle, Kind, Placement, TaskId, lifecycle, spawn, wake};
use crate::core::{Core, Location};

/// Why new work cannot be queued in `scope`, if it cannot.
pub fn refusal(scope: &Scope) -> Option<AbortReason> {
    let aborted = AbortToken::of(scope).and_then(|token| token.reason().cloned());
    aborted.or_else(|| scope.queue.is_closed().then_some(AbortReason::Closed))
}

/// Queues `body`, which must be that of a future with the output `T`. If the scope refuses it, it
/// is aborted already.
pub fn spawn<T>(
    core: &Core,
    body: Body,
    placement: Placement,
    location: Location,
) -> (JoinHandle<T>, TaskId) {
    let (is_refused, token) =
        (refusal(&placement.scope).is_some(), AbortToken::of(&placement.scope));
    let task = spawn::add(core, body, Kind::Future, placement, location);
    let handle = JoinHandle::of(core, task);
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
    (handle, task)
}
