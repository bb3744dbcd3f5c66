//! Task queues of the app's own.

use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use crate::core::inbox::PostError;
use crate::core::queue::Queue;
use crate::core::scope::Scope;
use crate::core::table::Role;
use crate::core::{body, context};
use crate::ground::budget::Budget;
use crate::ground::priority::Priority;

/// A named queue whose tasks are re-prioritised, paused, rationed and closed together.
///
/// Its tasks take their turn by age among all the others of its priority. Spawn futures in it with
/// [`TaskBuilder::queue`](super::TaskBuilder::queue). Clones are the same queue, and dropping them
/// all leaves its tasks to run.
///
/// A future that resumes from a promise, a frame or an idle period does so outside its queue, so
/// neither a pause nor the budget holds that one poll back.
#[derive(Clone)]
pub struct TaskQueue(pub(super) Rc<Queue>);

impl TaskQueue {
    /// An empty queue in the current loop. The name appears in reports and metrics.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn new(name: &str, priority: Priority) -> TaskQueue {
        TaskQueue(context::with("TaskQueue::new", |core| core.add_queue(name, priority)))
    }

    /// The queue's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Queues `f` as a task.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the queue is closed, or its loop has been dropped.
    #[track_caller]
    pub fn post_task<F: FnOnce() + 'static>(&self, f: F) -> Result<(), PostError<F>> {
        if self.0.is_closed() {
            return Err(PostError::Closed(f));
        }
        let location = Location::caller();
        self.0.core.update(|core| {
            let placement = Scope { queue: self.0.clone(), abort: None }.into();
            core.enqueue(core.place_task(
                body::closure(core, |_| f()),
                Role::Callback,
                placement,
                location,
            ));
        });
        Ok(())
    }

    /// Moves the queue to `priority`. Its tasks keep their age.
    pub fn set_priority(&self, priority: Priority) {
        self.0.set_priority(priority);
    }

    /// Holds the queue's tasks back until this guard, and every other, is dropped. They keep their
    /// age, and they keep [`run`](crate::EventLoop::run) going.
    pub fn pause(&self) -> PauseGuard {
        self.0.block();
        PauseGuard(self.clone())
    }

    /// Limits the queue to `share` of the thread's time, or with `None` lifts the limit.
    ///
    /// A task is never interrupted. Its measured run time, microtasks included, is charged
    /// afterwards, and the queue then waits until it has earned that time. A queue that has rested
    /// may spend up to 100 ms' worth of its share at once.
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
        self.0.set_budget(share.map(Budget::new));
    }

    /// Drops the queue's closures, aborts its futures, and refuses further tasks.
    pub fn close(&self) {
        self.0.close();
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
        self.0.0.unblock();
    }
}
