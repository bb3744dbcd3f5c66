//! Work that blocks, done on a pool of other threads.
//!
//! One pool serves the process, for [`spawn_blocking`], [files](crate::fs) and name lookups. It grows
//! to 500 threads, or to the variable `BLOCKING_MAX_THREADS`. Jobs that must wait for a thread
//! start by priority and then by age, and those of a starved priority get a turn every 100 ms.
//!
//! ```
//! use frameloop::{blocking, spawn_blocking};
//!
//! let event_loop = frameloop::EventLoop::builder().build()?;
//! event_loop.enter(|| {
//!     let search = spawn_blocking(|| (0_u64..).find(|_| blocking::is_aborted()));
//!     search.abort();
//! });
//! event_loop.run();
//! # Ok::<(), std::io::Error>(())
//! ```

mod job;
mod pool;

use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;

pub(crate) use job::Job;
pub use job::is_aborted;

use crate::core::context;
use crate::core::scheduling::{Scope, current};
use crate::core::tasks::{JoinHandle, Kind, OnKeepAlive, body, spawn};
use crate::performance::{WaitReason, Waits};

/// Calls `f` on a [pool](crate::blocking) thread. Whoever awaits the handle resumes at its own priority.
///
/// The job starts at once if the pool has room. Otherwise it waits at the caller's priority, which
/// [`set_priority`](JoinHandle::set_priority) changes, and never starts if it is aborted meanwhile.
/// Once it has started, aborting only discards the result and sets [`is_aborted`].
///
/// Until it ends, it keeps [`run`](crate::EventLoop::run) going and virtual time from jumping.
/// [`set_keep_alive(false)`](JoinHandle::set_keep_alive) lifts both. Dropping the loop does not wait
/// for it.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let location = Location::caller();
    context::with("spawn_blocking", |core| {
        core.tasks().assert_room();
        let job = Job::start(core, f);
        let (key, ticket) = (job.key, job.ticket.clone());
        let body = body::future(core.pool(), poll_fn(move |_| job.poll_with(None)));
        let placement = Scope::plain(current::priority(core)).into();
        let task = spawn::add(core, body, Kind::Future, placement, location);
        job::set_task(core, key, task);
        let on_keep_alive =
            move |core: &_, keeps_alive| job::set_keep_alive(core, key, keeps_alive);
        core.tasks().attach(task, OnKeepAlive(Rc::new(on_keep_alive)));
        core.tasks().attach(task, Waits(Rc::new(|| Some(WaitReason::BlockingJob))));
        if let Some(ticket) = ticket {
            core.tasks().watch(task, move |_| {
                let (priority, mut ticket) =
                    (context::current(|core| core.tasks().priority(task)), ticket.lock());
                *ticket = pool::set_priority(*ticket, priority.unwrap_or_default());
            });
        }
        JoinHandle::of(core, task)
    })
}

/// Like `spawn_blocking`, but within the awaiting task, and starting at the first poll.
pub(crate) async fn unblock<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> T {
    context::with("a file or name operation", |core| Job::start(core, f)).await
}
