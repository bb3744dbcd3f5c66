//! Task queues of the app's own.

use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use crate::core::context::{self, WeakCore};
use crate::core::errors::PostError;
use crate::remote::send;
use crate::sched::priority::Priority;
use crate::sched::{Queue, Scope, queue_control};
use crate::task::spawn;

/// A named queue whose tasks are re-prioritised, paused, budgeted and closed together.
///
/// Its tasks take their turn by age among all the others of its priority, unless it has a
/// [weight](Self::set_weight). Spawn futures in it with
/// [`TaskBuilder::queue`](super::TaskBuilder::queue). Clones are the same queue, and dropping them
/// all leaves its tasks to run.
///
/// The pause, the budget and closing also cover its tasks' [groups](crate::TaskGroup),
/// [wrappers](super::with_priority) and async functions. A promise's reaction that comes due during a
/// pause becomes a task of the queue.
#[derive(Clone)]
pub struct TaskQueue {
    core: WeakCore,
    queue: Rc<Queue>,
}

impl TaskQueue {
    /// An empty queue in the current loop. The name appears in reports and metrics.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(name: &str, priority: Priority) -> TaskQueue {
        context::with("TaskQueue::new", |core| TaskQueue {
            core: WeakCore::of(core),
            queue: queue_control::create(core, name, priority),
        })
    }

    pub(super) fn priority(&self) -> Priority {
        self.queue.priority()
    }

    pub(super) fn scope(&self) -> Scope {
        Scope::in_queue(self.queue.clone())
    }

    /// The queue's name.
    pub fn name(&self) -> &str {
        self.queue.name()
    }

    /// Queues `f` as a task.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the queue is closed, or its loop has been dropped or is full.
    #[track_caller]
    pub fn post_task<F: FnOnce() + 'static>(&self, f: F) -> Result<(), PostError<F>> {
        let Some(core) = self.core.get().filter(|_| !self.queue.is_closed()) else {
            return Err(PostError::Closed(f));
        };
        let (f, location) = (send::admission(&core, f)?, Location::caller());
        self.core.update(|core| spawn::post_in(core, self.scope().into(), location, f));
        Ok(())
    }

    /// Moves the queue to `priority`. Its tasks keep their age.
    pub fn set_priority(&self, priority: Priority) {
        self.core.update(|core| queue_control::set_priority(core, &self.queue, priority));
    }

    /// Holds the queue's tasks back until this guard, and every other, is dropped. They keep their
    /// age, and they keep [`run`](crate::EventLoop::run) going.
    pub fn pause(&self) -> PauseGuard {
        self.core.update(|core| queue_control::pause(core, &self.queue));
        PauseGuard(self.clone())
    }

    /// Limits the queue to `share` of the thread's time, or with `None` lifts the limit.
    ///
    /// A task is never interrupted. Its measured run time, microtasks included, is charged
    /// afterwards, and the queue then waits until it has earned that time. A queue that has rested
    /// may spend up to 100 ms' worth of its share at once. A new share keeps the queue's debt.
    ///
    /// # Panics
    ///
    /// Unless `share` is above 0 and at most 1.
    #[track_caller]
    pub fn set_cpu_budget(&self, share: Option<f64>) {
        if let Some(share) = share {
            assert!(
                share > 0.0 && share <= 1.0,
                "frameloop: a CPU budget is a share above 0 and at most 1, not {share}"
            );
        }
        self.core.update(|core| queue_control::set_share(core, &self.queue, share));
    }

    /// Shares time with the priority's other weighted queues in proportion to `weight`, however many
    /// tasks each has. `None` puts the queue back in plain order of age.
    ///
    /// Of the weighted queues that have work, the one that has run least for its weight offers its
    /// oldest task. That task then takes its turn by age among those that have no weight. A queue
    /// earns nothing while it has no work, and unlike a budget, a weight never leaves the thread idle.
    ///
    /// # Panics
    ///
    /// If `weight` is zero.
    #[track_caller]
    pub fn set_weight(&self, weight: Option<u32>) {
        assert!(
            weight != Some(0),
            "frameloop: a queue's weight is at least 1. To stop it, use `pause`"
        );
        self.core.update(|core| queue_control::set_weight(core, &self.queue, weight));
    }

    /// Drops the queue's closures, aborts its futures, and refuses further tasks.
    ///
    /// A promise's reactions still run. An async function is one of those futures, so the promise
    /// that [`from_async`](crate::promise::Promise::from_async) gave for it stays pending.
    pub fn close(&self) {
        self.core.update(|core| queue_control::close(core, &self.queue));
    }
}

impl fmt::Debug for TaskQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskQueue").field(&self.name()).finish()
    }
}

/// Keeps a [`TaskQueue`] paused.
#[derive(Debug)]
#[must_use = "the queue is paused only until this is dropped"]
pub struct PauseGuard(TaskQueue);

impl Drop for PauseGuard {
    fn drop(&mut self) {
        self.0.core.update(|core| queue_control::resume(core, &self.0.queue));
    }
}
