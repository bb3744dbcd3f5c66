//! `TaskController` and `TaskSignal`: one priority and one abort for a group of tasks.

use std::cell::Cell;
use std::error::Error;
use std::fmt;
use std::rc::Rc;

use super::queue::TaskQueue;
use crate::core::context;
use crate::sched::AbortReason;
use crate::sched::priority::Priority;
use crate::web::abort::AbortSignal;
use crate::web::event::{Bubbles, EventTarget};

/// Changes the priority of, or aborts, the tasks that were given its signal.
#[derive(Clone, Debug)]
pub struct TaskController {
    signal: TaskSignal,
}

impl TaskController {
    /// A controller whose signal starts at `priority`.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(priority: Priority) -> TaskController {
        let source = PrioritySource {
            queue: context::with("TaskController::new", |_| TaskQueue::new("signal", priority)),
            is_changing: Cell::new(false),
            events: EventTarget::new(),
        };
        TaskController {
            signal: TaskSignal { abort: AbortSignal::default(), source: Rc::new(source) },
        }
    }

    /// The signal to give to [`TaskBuilder::task_signal`](super::TaskBuilder::task_signal).
    pub fn signal(&self) -> &TaskSignal {
        &self.signal
    }

    /// Moves the signal's tasks, which keep their age, and then dispatches a [`PriorityChange`].
    /// Setting the priority that it has does nothing.
    ///
    /// # Errors
    ///
    /// If it is called from a listener for this signal's `PriorityChange`.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[doc(alias = "setPriority")]
    pub fn set_priority(&self, priority: Priority) -> Result<(), impl Error + Send + Sync + use<>> {
        let source = &self.signal.source;
        context::with("TaskController::set_priority", |_| ());
        if source.is_changing.replace(true) {
            return Err(ReentrantPriorityChange);
        }
        let previous = source.queue.priority();
        if previous != priority {
            source.queue.set_priority(priority);
            source.events.dispatch(PriorityChange { previous }, Bubbles::No);
        }
        source.is_changing.set(false);
        Ok(())
    }

    /// Aborts with [`AbortReason::Aborted`].
    pub fn abort(&self) {
        self.abort_with(AbortReason::Aborted);
    }

    /// Removes the signal's tasks and continuations, and rejects their promises in the order they
    /// were posted. See [`AbortController::abort_with`](super::AbortController::abort_with).
    pub fn abort_with(&self, reason: AbortReason) {
        self.signal.abort.0.abort(&reason);
    }
}

struct PrioritySource {
    queue: TaskQueue,
    is_changing: Cell<bool>,
    events: EventTarget,
}

/// An abort signal with a priority that may change.
#[derive(Clone)]
pub struct TaskSignal {
    abort: AbortSignal,
    source: Rc<PrioritySource>,
}

impl TaskSignal {
    /// The priority that its tasks have now.
    pub fn priority(&self) -> Priority {
        self.source.queue.priority()
    }

    /// The signal's abort half.
    pub fn abort_signal(&self) -> &AbortSignal {
        &self.abort
    }

    /// A signal that follows this one's priority, but aborts with `abort` instead.
    #[must_use]
    #[doc(alias = "TaskSignal.any")]
    pub fn with_abort_signal(&self, abort: &AbortSignal) -> TaskSignal {
        TaskSignal { abort: abort.clone(), source: self.source.clone() }
    }

    /// Where [`PriorityChange`] is dispatched.
    pub fn event_target(&self) -> &EventTarget {
        &self.source.events
    }

    pub(super) fn queue(&self) -> &TaskQueue {
        &self.source.queue
    }
}

impl fmt::Debug for TaskSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("TaskSignal");
        fields.field("priority", &self.priority()).field("abort", &self.abort).finish()
    }
}

/// The event for a change of a [`TaskSignal`]'s priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "prioritychange")]
pub struct PriorityChange {
    /// The priority before the change.
    pub previous: Priority,
}

/// The error of setting a priority while its last change is still being announced.
#[derive(Debug)]
struct ReentrantPriorityChange;

impl fmt::Display for ReentrantPriorityChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a signal's priority cannot be set from its own `PriorityChange` listener")
    }
}

impl Error for ReentrantPriorityChange {}
