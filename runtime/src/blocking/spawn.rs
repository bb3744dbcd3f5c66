//! Starting a job that has a `JoinHandle`.

use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use super::job::{self, Completion, Job};
use super::status::{JobKind, Status};
use crate::core::{Core, context};
use crate::performance::WaitReason;
use crate::remote::OffLoop;
use crate::sched::notify::{self, Observer, PriorityUpdate};
use crate::sched::priority::Priority;
use crate::sched::{Scope, current};
use crate::task::{JoinHandle, NewFuture, TaskId, join, supervision};

/// Calls `f` on a [pool](crate::blocking) thread. Whoever awaits the handle resumes at its own priority.
///
/// The job has the caller's priority, which [`set_priority`](JoinHandle::set_priority) changes until
/// it starts. At `Background` and `Idle` its thread is [lowered](crate::thread).
///
/// It starts at once if the pool has room. Otherwise it waits, and never starts if it is aborted
/// meanwhile. Once it has started, aborting only discards the result and sets
/// [`is_aborted`](crate::blocking::is_aborted). A panic reaches the error hook even then.
///
/// Until it ends, it keeps [`run`](crate::EventLoop::run) going and virtual time from jumping, and
/// dropping the loop waits for it. [`set_keep_alive(false)`](JoinHandle::set_keep_alive) lifts all
/// three.
///
/// # Panics
///
/// Outside both a loop and an [offloaded](crate::offload) future.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let f = supervision::inherit_in_job(f);
    spawn_job("spawn_blocking", JobKind::Call, None, Location::caller(), |core, _, completion| {
        completion.call_on_pool(core, f);
    })
}

/// Adds a job, and a task that ends when it does. `start` is passed both. The priority is by default
/// the caller's.
#[track_caller]
pub fn spawn_job<T: Send + 'static>(
    caller: &str,
    kind: JobKind,
    priority: Option<Priority>,
    location: &'static Location<'static>,
    start: impl FnOnce(&Core, TaskId, Completion<T>) + Send + 'static,
) -> JoinHandle<T> {
    let output = |job: Job<T>| poll_fn(move |_| job.poll_with(None));
    if context::try_with(|core| core.is_none())
        && let Some(off_loop) = OffLoop::current()
    {
        let priority = priority.unwrap_or(off_loop.priority);
        return join::spawn_by_command(&off_loop.remote, priority, location, async move {
            let job = context::current(|core| {
                let task = core.running().task().expect("a future is polled in its task");
                let priority = core.tasks().priority(task).unwrap_or(priority);
                let (job, completion) = Job::new(core, kind, priority, location);
                link(core, task, completion.status());
                start(core, task, completion);
                job
            });
            output(job).await
        });
    }
    context::with(caller, |core| {
        let priority = priority.unwrap_or_else(|| current::priority(core));
        let (job, completion) = Job::new(core, kind, priority, location);
        let (handle, task) =
            NewFuture::new(caller, output(job)).add(core, Scope::at(priority).into(), location);
        link(core, task, completion.status());
        start(core, task, completion);
        handle
    })
}

/// Makes the job follow the priority and the keep-alive setting of `task`.
fn link(core: &Core, task: TaskId, status: &Arc<Status>) {
    status.task.get_or_init(|| task);
    notify::observe(core, task, Rc::new(Link(status.clone())));
}

struct Link(Arc<Status>);

impl Observer for Link {
    fn priority_changed(&self, core: &Core, task: TaskId, _: PriorityUpdate) {
        self.0.set_priority(core.tasks().priority(task).unwrap_or_default());
    }

    fn keep_alive_changed(&self, core: &Core, keeps_alive: bool) {
        self.0.set_daemon(!keeps_alive);
        job::update_holds(core, &self.0, 0);
    }

    fn wait_reason(&self) -> Option<WaitReason> {
        Some(match self.0.kind {
            JobKind::Future => WaitReason::Offloaded,
            _ => WaitReason::BlockingJob,
        })
    }
}
