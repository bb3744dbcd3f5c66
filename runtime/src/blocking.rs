//! Work that blocks, done on a pool of other threads.

use std::panic::Location;

use crate::core::callbacks::Registry;
use crate::core::errors::catch;
use crate::core::holds::Hold;
use crate::core::tasks::JoinHandle;
use crate::core::threads::send;
use crate::core::{Core, Local, context};
use crate::task::spawn;

/// Calls `f` on a pool thread. Its result comes back as a task.
///
/// The job starts at once and cannot be stopped: aborting the handle only discards the result.
/// Until it ends, it keeps [`run`](crate::EventLoop::run) going and virtual time from jumping.
/// Dropping the loop does not wait for it.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    spawn(context::with("spawn_blocking", |core| start(core, f, ())))
}

/// Like `spawn_blocking`, but within the awaiting task, and starting at the first poll.
pub(crate) async fn unblock<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> T {
    context::with("a file or name operation", |core| start(core, f, ())).await
}

/// `guard` is dropped once the outcome has been handed over, or dropped for want of a taker.
pub(crate) fn start<T, F, G>(core: &Core, f: F, guard: G) -> impl Future<Output = T> + use<T, F, G>
where
    G: Send + 'static,
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let here = Location::caller();
    let holds = [core.liveness().hold(), core.lookout().clock_holds().hold()];
    let key = core.local::<Jobs>().0.insert(here, holds);
    let (reply, result) = async_channel::bounded(1);
    let remote = core.remote().clone();
    let job = move || {
        let outcome = catch(here, f);
        // If nobody wants the outcome it is dropped here, and that too is the user's code.
        let _ = catch(here, move || drop(reply.try_send(outcome)));
        drop(guard);
        // After the wake, so that the loop never sees neither a job nor a task.
        send::command(&remote, move |core| drop(core.local::<Jobs>().0.remove(key)));
    };
    blocking::unblock(job).detach();
    async move {
        let outcome = result.recv().await.expect("a blocking job always replies");
        outcome.unwrap_or_else(|caught| caught.resume())
    }
}

/// The jobs that are under way.
#[derive(Default)]
struct Jobs(Registry<[Hold; 2]>);

impl Local for Jobs {
    fn new(_: &Core) -> Self {
        Jobs::default()
    }
}
