//! A task with a promise of its result, which an abort rejects.

use std::fmt::Debug;
use std::rc::Rc;
use std::time::Duration;

use crate::core::abort::AbortReason;
use crate::core::tasks::Placement;
use crate::core::ticket::Ticket;
use crate::core::{Core, Location};
use crate::promise::{Promise, Resolver};

/// Rejects the promise of a task that is dropped without having run. Whoever closed its queue
/// meant to, so that rejection needs no handler.
struct Pledge<T: Clone + 'static, E: Clone + Debug + From<AbortReason> + 'static>(Resolver<T, E>);

impl<T: Clone, E: Clone + Debug + From<AbortReason>> Drop for Pledge<T, E> {
    fn drop(&mut self) {
        if !self.0.is_used() {
            self.0.reject_reported(AbortReason::Closed.into());
        }
    }
}

/// Returns no ticket if the task was refused, in which case its promise is rejected already.
pub fn post<T, E>(
    core: &Core,
    placement: Placement,
    delay: Duration,
    location: Location,
    run: impl FnOnce(&Core, &Resolver<T, E>) + 'static,
) -> (Promise<T, E>, Option<Rc<Ticket>>)
where
    T: Clone + 'static,
    E: Clone + Debug + From<AbortReason> + 'static,
{
    let (promise, resolver) = Promise::pending_at(location);
    if let Some(reason) = placement.scope.refusal() {
        resolver.reject(E::from(reason));
        return (promise, None);
    }
    let abort = placement.scope.abort.clone();
    let pledge = Pledge(resolver.clone());
    let ticket = Ticket::once(core, placement, location, move |core| {
        let pledge = pledge;
        run(core, &pledge.0);
    });
    if let Some((abort, task)) = abort.zip(ticket.task()) {
        let ticket = ticket.clone();
        let listener = abort.listen(location, move |reason| {
            resolver.reject(E::from(reason.clone()));
            ticket.cancel();
        });
        core.table.borrow_mut().extras_mut(task.index).abort_listener = Some(listener);
    }
    ticket.schedule_after(core, delay);
    (promise, Some(ticket))
}
