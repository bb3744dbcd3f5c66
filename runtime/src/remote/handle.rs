//! Reaching a loop from any thread.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::inbox::WhenFull;
use super::send;
use super::shared::{Remote, SenderToken};
use crate::core::errors::PostError;
use crate::core::{Core, context};
use crate::sched::priority::Priority;
use crate::task::{JoinHandle, join};

/// A way to give a loop work from any thread. It does not keep the loop running.
///
/// One thread's posts at one priority run in the order they were made.
///
/// ```
/// use frameloop::{EventLoop, Priority};
///
/// let event_loop = EventLoop::builder().build()?;
/// let handle = event_loop.handle();
/// let keep_alive = handle.keep_alive();
/// std::thread::spawn(move || {
///     handle.post_task(Priority::Input, || println!("on the loop's thread")).unwrap();
///     drop(keep_alive);
/// });
/// event_loop.run();
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle {
    remote: Arc<Remote>,
    _sender: SenderToken,
}

impl Handle {
    pub(crate) fn of(core: &Core) -> Handle {
        Handle { remote: core.remote().clone(), _sender: core.remote().sender_token() }
    }

    /// The handle of the loop that this code runs in.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn current() -> Handle {
        context::with("Handle::current", Handle::of)
    }

    /// The handle of the loop that this code runs in, if any.
    pub fn try_current() -> Option<Handle> {
        context::try_with(|core| core.map(Handle::of))
    }

    /// Queues `f` as a task.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the loop has been dropped, or its
    /// [bounded inbox](crate::Builder::inbox_capacity) is full.
    #[track_caller]
    pub fn post_task<F>(&self, priority: Priority, f: F) -> Result<(), PostError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        send::post(&self.remote, priority, WhenFull::Refuse, Location::caller(), f, |f, _| f())
    }

    /// Like [`post_task`](Handle::post_task), but blocks this thread while a bounded inbox is full.
    ///
    /// # Errors
    ///
    /// Hands `f` back if the loop has been dropped. On the loop's own thread, where waiting would
    /// never end, it is handed back if the inbox is full.
    #[track_caller]
    pub fn post_task_blocking<F>(&self, priority: Priority, f: F) -> Result<(), PostError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        send::post(&self.remote, priority, WhenFull::Block, Location::caller(), f, |f, _| f())
    }

    /// Spawns `future` on the loop. For one that is not `Send`, post a closure that spawns it.
    ///
    /// # Errors
    ///
    /// Hands `future` back when [`post_task`](Handle::post_task) would.
    #[track_caller]
    pub fn spawn_at<F>(
        &self,
        priority: Priority,
        future: F,
    ) -> Result<JoinHandle<F::Output>, PostError<F>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        join::spawn_remote(&self.remote, priority, Location::caller(), future)
    }

    /// Makes [`EventLoop::run`](crate::EventLoop::run) return, as [`quit`](crate::quit) does.
    pub fn quit(&self) {
        context::try_with(|core| match core {
            Some(core) if core.id() == self.remote.id() => core.request_quit(),
            _ => drop(send::command(&self.remote, Core::request_quit)),
        });
    }

    /// Keeps [`EventLoop::run`](crate::EventLoop::run) going until the guard is dropped.
    #[track_caller]
    pub fn keep_alive(&self) -> KeepAlive {
        KeepAlive(self.clone(), self.remote.hold())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("loop", &self.remote.id().0).finish()
    }
}

/// Keeps a loop's `run` going while it waits for other threads. It may be dropped on any thread.
#[derive(Debug)]
#[must_use = "the loop is kept alive only until this is dropped"]
pub struct KeepAlive(Handle, usize);

impl Drop for KeepAlive {
    fn drop(&mut self) {
        self.0.remote.release(self.1);
    }
}
