//! The scheduling context that a task hands on to its microtasks and continuations.

use std::rc::Rc;

use super::queue::Queue;
use crate::sched::AbortToken;
use crate::sched::priority::Priority;

#[derive(Clone, Default)]
pub struct Scope {
    /// The app-made queue whose pause, budget and closing apply to the work.
    pub queue: Option<Rc<Queue>>,
    /// A priority that overrides the queue's, or the default.
    pub priority: Option<Priority>,
    pub signal: Option<AbortToken>,
}

impl Scope {
    #[inline]
    pub fn at(priority: Priority) -> Scope {
        Scope { queue: None, priority: Some(priority), signal: None }
    }

    pub fn in_queue(queue: Rc<Queue>) -> Scope {
        Scope { queue: Some(queue), priority: None, signal: None }
    }

    #[inline]
    pub fn priority(&self) -> Priority {
        self.priority.or_else(|| Some(self.queue.as_ref()?.priority())).unwrap_or_default()
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.is_paused())
    }

    pub fn is_closed(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.is_closed())
    }
}
