//! Starting a job, as a task of its own or within the caller's.

use std::cell::OnceCell;
use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;
use std::task::Poll;

use super::job::{self, Job};
use super::pool::BLOCKING;
use super::status::JobKind;
use crate::core::{Core, context};
use crate::performance::{WaitReason, Waits};
use crate::remote::OffLoop;
use crate::sched::priority::Priority;
use crate::sched::{Scope, current, notify};
use crate::task::{JoinHandle, NewFuture, OnKeepAlive, TaskId, join, supervision};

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
    stand_in("spawn_blocking", None, Location::caller(), |spawner| {
        let Spawner { core, task, priority, location } = spawner;
        let job = Job::start_at(core, location, priority, JobKind::User, f);
        let (key, status, id) = (job.key, job.status.clone(), job.id);
        let observed = status.clone();
        let on_keep_alive = move |core: &_, keeps_alive| {
            status.set_delays_exit(keeps_alive);
            job::set_keep_alive(core, key, keeps_alive);
        };
        core.tasks().attach(task, OnKeepAlive(Rc::new(on_keep_alive)));
        core.tasks().attach(task, Waits(Rc::new(|| Some(WaitReason::BlockingJob))));
        notify::observe(core, task, move |core, _| {
            let priority = core.tasks().priority(task).unwrap_or_default();
            observed.note_priority(priority);
            job::retry_if_refused(core.remote(), BLOCKING.get().set_priority(id, priority));
        });
        job
    })
}

/// What a job is started with. `task` stands for the job in its loop.
pub struct Spawner<'a> {
    pub core: &'a Core,
    pub task: TaskId,
    pub priority: Priority,
    pub location: &'static Location<'static>,
}

/// Adds a task that ends when the job which `start` gives does. The priority is by default the caller's.
#[track_caller]
pub fn stand_in<T: Send + 'static>(
    caller: &str,
    priority: Option<Priority>,
    location: &'static Location<'static>,
    start: impl FnOnce(Spawner<'_>) -> Job<T> + Send + 'static,
) -> JoinHandle<T> {
    let start = move |core: &Core, task, priority| {
        let job = start(Spawner { core, task, priority, location });
        job::set_task(core, job.key, task);
        job
    };
    if context::try_with(|core| core.is_none())
        && let Some(off_loop) = OffLoop::current()
    {
        let priority = priority.unwrap_or(off_loop.priority);
        return join::spawn_by_command(&off_loop.remote, priority, location, async move {
            let job = context::current(|core| {
                let task = core.running().task().expect("a future is polled in its task");
                start(core, task, core.tasks().priority(task).unwrap_or(priority))
            });
            poll_fn(move |_| job.poll_with(None)).await
        });
    }
    context::with(caller, |core| {
        let priority = priority.unwrap_or_else(|| current::priority(core));
        let job = Rc::new(OnceCell::<Job<T>>::new());
        let theirs = job.clone();
        let wait = poll_fn(move |_| theirs.get().map_or(Poll::Pending, |job| job.poll_with(None)));
        let (handle, task) =
            NewFuture::new(caller, wait).add(core, Scope::at(priority).into(), location);
        job.get_or_init(|| start(core, task, priority));
        handle
    })
}

/// Runs a job that changes nothing within the awaiting task, starting at the first poll.
pub async fn unblock<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> T {
    context::with("a file or name operation", |core| Job::start(core, JobKind::Read, f)).await
}
