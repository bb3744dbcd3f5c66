//! The scheduling context that a task hands on to its microtasks and continuations.

use std::rc::Rc;

use super::Core;
use super::abort::{AbortReason, AbortToken};
use super::queue::Queue;
use crate::ground::priority::Priority;

#[derive(Clone)]
pub struct Scope {
    /// The source of the priority, which may change.
    pub queue: Rc<Queue>,
    pub abort: Option<AbortToken>,
}

impl Scope {
    /// Why new work cannot be queued in this scope, if it cannot.
    pub fn refusal(&self) -> Option<AbortReason> {
        let aborted = self.abort.as_ref().and_then(AbortToken::reason).cloned();
        aborted.or_else(|| self.queue.is_closed().then_some(AbortReason::Closed))
    }
}

impl Core {
    #[inline]
    pub fn plain_scope(&self, priority: Priority) -> Scope {
        Scope { queue: self.queues.built_in(priority).clone(), abort: None }
    }

    /// The scope of the running code. A task's is worked out only when someone asks.
    #[inline]
    pub fn scope(&self) -> Scope {
        self.inherited.borrow().clone().unwrap_or_else(|| self.scope_of_running_task())
    }

    fn scope_of_running_task(&self) -> Scope {
        let Some(task) = self.running.get() else { return self.plain_scope(Priority::default()) };
        let mut table = self.table.borrow_mut();
        // Every `then` comes here, so spare the usual task the lookups below.
        if let Some(lane) = table.slot(task.index).plain_lane() {
            return Scope { queue: self.queues.built_in_by_id(lane.queue()).clone(), abort: None };
        }
        let abort = table.extras(task.index).and_then(|extras| extras.abort.clone());
        drop(table);
        Scope { queue: self.queue_of(task.index), abort }
    }

    /// The priority of the running code.
    #[inline]
    pub fn priority(&self) -> Priority {
        let queue = self.inherited.borrow().as_ref().map(|scope| scope.queue.id);
        let table = self.table.borrow();
        let queue = queue.or_else(|| Some(table.lane(self.running.get()?.index).queue()));
        queue.map_or(Priority::default(), |queue| table.selector.priority(queue))
    }

    /// Runs `f` in `scope`, or with `None` in that of the running task.
    #[inline(always)]
    pub fn within<R>(&self, scope: impl Into<Option<Scope>>, f: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Core, Option<Scope>);

        impl Drop for Restore<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                std::mem::swap(&mut *self.0.inherited.borrow_mut(), &mut self.1);
            }
        }

        let _restore = Restore(self, self.inherited.replace(scope.into()));
        f()
    }
}
