//! Tasks with options.

use std::fmt::{self, Debug};
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use super::scoped::Inheriting;
use super::{TaskQueue, TaskSignal, promised, scoped};
use crate::core::Core;
use crate::core::context;
use crate::sched::AbortReason;
use crate::sched::priority::Priority;
use crate::sched::{Placement, Scope, checkpoint};
use crate::task::JoinHandle;
use crate::time::sleep;
use crate::web::abort::AbortSignal;
use crate::web::promise::{Promise, Resolution};

/// Posts a closure or spawns a future with a name, a priority or queue, a delay and a signal.
///
/// # Panics
///
/// Posting and spawning panic outside a loop, or with a queue or task signal of another loop.
#[derive(Clone, Default)]
#[must_use = "nothing runs until `post_task` or `spawn`"]
#[doc(alias = "postTask")]
pub struct TaskBuilder {
    name: Option<Rc<str>>,
    /// The queue or priority that was set explicitly. It overrides `followed`, which is a task
    /// signal's.
    pinned: Option<Scope>,
    followed: Option<Scope>,
    signal: Option<AbortSignal>,
    delay: Duration,
}

impl TaskBuilder {
    /// A task of the default priority, with no delay.
    pub fn new() -> TaskBuilder {
        TaskBuilder::default()
    }

    /// Names the task in [`performance`](crate::performance) reports and traces.
    pub fn name(self, name: &str) -> TaskBuilder {
        TaskBuilder { name: Some(name.into()), ..self }
    }

    /// Fixes the task's priority, in place of any queue's or task signal's.
    pub fn priority(self, priority: Priority) -> TaskBuilder {
        TaskBuilder { pinned: Some(Scope::at(priority)), ..self }
    }

    /// Puts the task in `queue`, in place of any priority or task signal's.
    pub fn queue(self, queue: &TaskQueue) -> TaskBuilder {
        TaskBuilder { pinned: Some(queue.scope()), ..self }
    }

    /// Aborts the task when `signal` does. A signal that was given earlier still counts.
    pub fn signal(self, signal: &AbortSignal) -> TaskBuilder {
        let either = self.signal.as_ref().map(|earlier| AbortSignal::any([earlier, signal]));
        TaskBuilder { signal: either.or_else(|| Some(signal.clone())), ..self }
    }

    /// Aborts the task when `signal` does, and follows its priority unless one is fixed.
    pub fn task_signal(self, signal: &TaskSignal) -> TaskBuilder {
        TaskBuilder { followed: Some(signal.queue().scope()), ..self.signal(signal.abort_signal()) }
    }

    /// Starts the task only after `delay`, and its age counts from then. While the loop is hidden,
    /// a closure's delay ends on a whole second.
    pub fn delay(self, delay: Duration) -> TaskBuilder {
        TaskBuilder { delay, ..self }
    }

    /// Queues `f`. The promise is fulfilled with what it returns, after its microtasks have run.
    ///
    /// An abort before that rejects the promise, even while `f` runs. So does closing the task's
    /// queue, and a panic in `f`, with an [`AbortReason::Other`] that holds the
    /// [`Panic`](crate::Panic).
    #[track_caller]
    pub fn post_task<T: Clone + 'static>(
        self,
        f: impl FnOnce() -> T + 'static,
    ) -> Promise<T, AbortReason> {
        self.post_task_resolving(|| Ok(f()))
    }

    /// Like [`post_task`](Self::post_task), for a closure that returns a `Result` or another promise.
    #[doc(hidden)]
    #[track_caller]
    pub fn post_task_resolving<T, E, R>(self, f: impl FnOnce() -> R + 'static) -> Promise<T, E>
    where
        T: Clone + 'static,
        E: Clone + Debug + From<AbortReason> + 'static,
        R: Into<Resolution<T, E>>,
    {
        let location = Location::caller();
        context::with("TaskBuilder::post_task", |core| {
            let placement = self.placement(core);
            promised::post(core, placement, self.delay, location, |core, resolver| {
                let returned = core.errors().catch(location, f);
                checkpoint::perform(core);
                match returned {
                    Ok(resolution) => resolver.settle(resolution),
                    Err(panic) => resolver.reject_reported(AbortReason::other(panic).into()),
                }
            })
        })
    }

    /// Spawns `future`. An abort, or closing its queue, cancels it as [`JoinHandle::abort`] does.
    #[track_caller]
    pub fn spawn<F: Future + 'static>(self, future: F) -> JoinHandle<F::Output> {
        if self.delay.is_zero() {
            return self.spawn_new(Inheriting::new("TaskBuilder::spawn", future));
        }
        let (delay, future) = (sleep(self.delay), Box::pin(future));
        self.spawn_new(Inheriting::new("TaskBuilder::spawn", async {
            delay.await;
            future.await
        }))
    }

    #[track_caller]
    fn spawn_new<T>(self, future: Inheriting<T>) -> JoinHandle<T> {
        let location = Location::caller();
        context::with("TaskBuilder::spawn", |core| {
            scoped::spawn(core, future, self.placement(core), location).0
        })
    }

    fn placement(&self, core: &Core) -> Placement {
        let scope = self.pinned.as_ref().or(self.followed.as_ref()).cloned().unwrap_or_default();
        assert!(
            scope.queue.as_ref().is_none_or(|queue| queue.owner() == core.id()),
            "frameloop: a `TaskQueue` or `TaskSignal` was used in a loop other than the one that \
             made it"
        );
        let signal = self.signal.clone().map(|AbortSignal(token)| token);
        Placement { name: self.name.clone(), ..Scope { signal, ..scope }.into() }
    }
}

impl Debug for TaskBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("TaskBuilder");
        fields.field("name", &self.name).field("delay", &self.delay).finish_non_exhaustive()
    }
}
