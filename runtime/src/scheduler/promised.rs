//! A task with a promise of its result, which an abort rejects.

use std::fmt::Debug;
use std::time::Duration;

use super::scoped::refusal;
use crate::core::{Core, Location};
use crate::sched::AbortReason;
use crate::sched::Placement;
use crate::task::CallbackTask;
use crate::web::promise::{Promise, Resolver};

/// Rejects the promise of a task that is dropped without having run. Closing a queue is deliberate,
/// so that rejection needs no handler.
struct RejectOnDrop<T: Clone + 'static, E: Clone + Debug + From<AbortReason> + 'static>(
    Resolver<T, E>,
);

impl<T: Clone, E: Clone + Debug + From<AbortReason>> Drop for RejectOnDrop<T, E> {
    fn drop(&mut self) {
        if !self.0.is_used() {
            self.0.reject_reported(AbortReason::Closed.into());
        }
    }
}

/// Queues a task that calls `run`. If the scope refuses the task, the promise is returned rejected.
pub fn post<T, E>(
    core: &Core,
    placement: Placement,
    delay: Duration,
    location: Location,
    run: impl FnOnce(&Core, &Resolver<T, E>) + 'static,
) -> Promise<T, E>
where
    T: Clone + 'static,
    E: Clone + Debug + From<AbortReason> + 'static,
{
    let (promise, resolver) = Promise::pending_at(location);
    if let Some(reason) = refusal(&placement.scope) {
        resolver.reject(E::from(reason));
        return promise;
    }
    let abort = placement.scope.signal.clone();
    let guard = RejectOnDrop(resolver.clone());
    let callback = CallbackTask::once(core, placement, location, move |core| {
        let guard = guard;
        run(core, &guard.0);
    });
    if let Some((abort, task)) = abort.zip(callback.task()) {
        let callback = callback.clone();
        let listener = abort.listen(location, move |reason| {
            resolver.reject(E::from(reason.clone()));
            callback.cancel();
        });
        core.tasks().attach(task, listener);
    }
    callback.schedule_after(core, delay);
    promise
}
