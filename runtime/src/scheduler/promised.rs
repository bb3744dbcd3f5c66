//! A task with a promise of its result, which an abort rejects.

use std::fmt::Debug;
use std::time::Duration;

use super::scoped::refusal;
use crate::abort::{AbortReason, AbortToken};
use crate::core::tasks::{Placement, TaskId, Ticket};
use crate::core::{Core, Location};
use crate::promise::{Promise, Resolver};

/// Rejects the promise of a task that is dropped without having run. Whoever closed its queue
/// meant to, so that rejection needs no handler.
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

/// Returns no task if the task was refused, in which case its promise is rejected already.
pub fn post<T, E>(
    core: &Core,
    placement: Placement,
    delay: Duration,
    location: Location,
    run: impl FnOnce(&Core, &Resolver<T, E>) + 'static,
) -> (Promise<T, E>, Option<TaskId>)
where
    T: Clone + 'static,
    E: Clone + Debug + From<AbortReason> + 'static,
{
    let (promise, resolver) = Promise::pending_at(location);
    if let Some(reason) = refusal(&placement.scope) {
        resolver.reject(E::from(reason));
        return (promise, None);
    }
    let abort = AbortToken::of(&placement.scope);
    let guard = RejectOnDrop(resolver.clone());
    let ticket = Ticket::once(core, placement, location, move |core| {
        let guard = guard;
        run(core, &guard.0);
    });
    if let Some((abort, task)) = abort.zip(ticket.task()) {
        let ticket = ticket.clone();
        let listener = abort.listen(location, move |reason| {
            resolver.reject(E::from(reason.clone()));
            ticket.cancel();
        });
        core.tasks().attach(task, listener);
    }
    ticket.schedule_after(core, delay);
    (promise, ticket.task())
}
