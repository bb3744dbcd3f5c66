//! Running a future on the pool's threads.

mod task;

#[cfg(feature = "tokio")]
pub(crate) use task::SLICE;

use std::panic::Location;
use std::sync::Arc;

use tracing::instrument::{Instrument, WithSubscriber};

use crate::blocking::JobKind;
use crate::blocking::spawn::spawn_job;
use crate::core::context;
use crate::remote::OffLoop;
use crate::sched::priority::Priority;
use crate::sched::priority_control;
use crate::task::supervision::{self, Place, Supervised, Supervisor};
use crate::task::{JoinHandle, join};

/// Runs `future` on another thread, where it may compute for as long as it likes between awaits.
///
/// The pool has [a thread for each core](crate::thread::set_offload_threads), and polls the most
/// urgent future first. At `Background` and `Idle` its threads are [lowered](crate::thread), so the
/// loop keeps its pace even when they fill every core. Other priorities never wait for those threads.
///
/// ```
/// use frameloop::{Priority, offload};
///
/// frameloop::block_on(async {
///     let sum = offload(Priority::Background, async { (0..1_000_000_u64).sum::<u64>() });
///     assert_eq!(sum.await, Ok(499_999_500_000));
/// });
/// ```
///
/// # Inside the future
///
/// [Timers](crate::time::sleep), [locks](crate::sync), join handles,
/// [`current_priority`](crate::scheduler::current_priority),
/// [`should_yield`](crate::scheduler::should_yield), [`is_aborted`](crate::blocking::is_aborted),
/// [files](crate::fs), the standard streams, [`spawn_blocking`](crate::spawn_blocking) and `offload`
/// itself work, within the caller's `tracing` span. The loop must be running for timers to fire and for
/// further work to start. What belongs to the loop's own thread, such as [`spawn`](crate::spawn) and
/// sockets, is refused with a message that says so.
///
/// If the loop drives tokio, tokio's crates work too, and `tokio::spawn` goes to threads of the same
/// priority as the future's. On virtual time it goes to the loop's runtime, whose clock is virtual.
///
/// # The handle
///
/// [`set_priority`](JoinHandle::set_priority), and a priority that is inherited through a lock, apply
/// from the next poll. An abort, or dropping the loop, drops the future: at once, or if it is being
/// polled, when that poll ends. Dropping the loop waits for that poll, and virtual time stands still
/// while a poll is due. [`set_keep_alive(false)`](JoinHandle::set_keep_alive) lifts both.
///
/// # Panics
///
/// Outside both a loop and an offloaded future.
#[track_caller]
pub fn offload<F>(priority: Priority, future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let location = Location::caller();
    match supervision::inherit() {
        Some(supervisor) => offload_supervised(supervisor, priority, location, future),
        None => start(priority, location, future, None),
    }
}

/// Offloads `future` under `supervisor`.
#[track_caller]
pub fn offload_supervised<F>(
    supervisor: Arc<dyn Supervisor>,
    priority: Priority,
    location: &'static Location<'static>,
    future: F,
) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    start(priority, location, Supervised::new(supervisor.clone(), future), Some(supervisor))
}

/// Whether the running code has been sent off its loop's thread.
pub fn is_offloaded() -> bool {
    context::try_with(|core| core.is_none()) && OffLoop::current().is_some()
}

/// Gives the running offloaded future `priority`. That applies to polls that start once the handle
/// has ended.
#[track_caller]
pub fn set_offloaded_priority(priority: Priority) -> JoinHandle<()> {
    let off_loop = OffLoop::expect("set_offloaded_priority");
    let task = off_loop.task;
    join::spawn_by_command(&off_loop.remote, priority, Location::caller(), async move {
        if let Some(task) = task {
            context::current(|core| priority_control::set(core, task, priority));
        }
    })
}

#[track_caller]
fn start<T: Send + 'static>(
    priority: Priority,
    location: &'static Location<'static>,
    future: impl Future<Output = T> + Send + 'static,
    supervisor: Option<Arc<dyn Supervisor>>,
) -> JoinHandle<T> {
    let future = Box::pin(future.in_current_span().with_current_subscriber());
    spawn_job(
        "offload",
        JobKind::Future,
        Some(priority),
        location,
        move |core, task, completion| {
            if let Some(supervisor) = supervisor {
                supervision::follow(core, task, Place::Pool, supervisor);
            }
            task::start(core, task, completion, future);
        },
    )
}
