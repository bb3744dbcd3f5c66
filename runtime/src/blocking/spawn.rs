//! Starting a job, as a task of its own or within the caller's.

use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;

use super::job::{self, Job};
use super::pool;
use super::status::JobKind;
use crate::core::context;
use crate::performance::{WaitReason, Waits};
use crate::sched::{Scope, current, notify};
use crate::task::{JoinHandle, NewFuture, OnKeepAlive};

/// Calls `f` on a [pool](crate::blocking) thread. Whoever awaits the handle resumes at its own priority.
///
/// The job starts at once if the pool has room. Otherwise it waits at the caller's priority, which
/// [`set_priority`](JoinHandle::set_priority) changes, and never starts if it is aborted
/// meanwhile. Once it has started, aborting only discards the result and sets
/// [`is_aborted`](crate::blocking::is_aborted). A panic reaches the error hook even then.
///
/// Until it ends, it keeps [`run`](crate::EventLoop::run) going and virtual time from jumping, and
/// dropping the loop waits for it. [`set_keep_alive(false)`](JoinHandle::set_keep_alive) lifts all
/// three.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let location = Location::caller();
    context::with("spawn_blocking", |core| {
        core.tasks().assert_room();
        let job = Job::start_at(core, location, JobKind::User, f);
        let (key, status, queued) = (job.key, job.status.clone(), job.queued.clone());
        let future = NewFuture::new("spawn_blocking", poll_fn(move |_| job.poll_with(None)));
        let placement = Scope::at(current::priority(core)).into();
        let (handle, task) = future.add(core, placement, location);
        job::set_task(core, key, task);
        let on_keep_alive = move |core: &_, keeps_alive| {
            status.set_delays_exit(keeps_alive);
            job::set_keep_alive(core, key, keeps_alive);
        };
        core.tasks().attach(task, OnKeepAlive(Rc::new(on_keep_alive)));
        core.tasks().attach(task, Waits(Rc::new(|| Some(WaitReason::BlockingJob))));
        if let Some(queued) = queued {
            notify::observe(core, task, move |core, _| {
                let priority = core.tasks().priority(task);
                let mut id = queued.lock();
                *id = pool::set_priority(*id, priority.unwrap_or_default());
            });
        }
        handle
    })
}

/// Runs a job that changes nothing within the awaiting task, starting at the first poll.
pub async fn unblock<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> T {
    context::with("a file or name operation", |core| Job::start(core, JobKind::Read, f)).await
}
