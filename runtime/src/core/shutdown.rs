//! Dropping a loop's pending work: each piece once, on the loop's thread, inside the loop.

use std::panic::Location;

use super::failure::JoinError;
use super::microtasks::Kind;
use super::{Core, Presence, context};

impl Core {
    pub fn shut_down(&self) {
        self.presence.set(Presence::Inside);
        context::scoped(self, || {
            self.close_inbox();
            self.drop_everything();
            // Last, since a chore may carry an error that all that dropping brought to light.
            self.remote.unregister().into_iter().for_each(|chore| chore(self));
            self.drop_everything();
            self.finish_probe();
        });
        self.presence.set(Presence::Gone);
    }

    /// Destructors may add more work, so this goes round until there is none.
    fn drop_everything(&self) {
        while self.drop_tasks() || self.drop_microtasks() || self.drop_wakers() || self.drop_local()
        {
        }
    }

    fn drop_tasks(&self) -> bool {
        let tasks: Vec<_> = self.table.borrow().unfinished().collect();
        for &task in &tasks {
            let mut table = self.table.borrow_mut();
            // An earlier destructor may have cancelled this one.
            let body = table.find(task).is_some().then(|| table.slot(task.index).body.take());
            drop(table);
            if let Some(body) = body.flatten() {
                self.retire_failed(task.index, body, JoinError::Cancelled);
            }
        }
        !tasks.is_empty()
    }

    fn drop_microtasks(&self) -> bool {
        let pop =
            || self.microtasks.pop(Kind::Tick).or_else(|| self.microtasks.pop(Kind::Microtask));
        let dropped = std::iter::from_fn(pop).map(|job| self.isolate(job.location, || drop(job)));
        dropped.count() > 0
    }

    fn drop_wakers(&self) -> bool {
        let (alarms, waiters) = (self.timers.take_all(), self.reactor.take_waiters());
        let any = !alarms.is_empty() || !waiters.is_empty();
        self.isolate(Location::caller(), || drop((alarms, waiters)));
        any
    }

    fn drop_local(&self) -> bool {
        let Some(local) = self.locals.pop() else { return false };
        local.release(self);
        self.isolate(Location::caller(), || drop(local));
        true
    }
}
