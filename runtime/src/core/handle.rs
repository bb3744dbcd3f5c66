//! Reaching a loop from any thread.

use std::fmt;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::failure::JoinError;
use super::inbox::{PostError, WhenFull};
use super::remote::Remote;
use super::table::Role;
use super::tasks::lane_of;
use super::{Core, body, context};
use crate::ground::priority::Priority;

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
    pub(crate) remote: Arc<Remote>,
}

impl Handle {
    pub(crate) fn of(core: &Core) -> Handle {
        Handle { remote: core.remote.clone() }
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
        self.remote.post(priority, WhenFull::Refuse, Location::caller(), f, |f, _| f())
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
        self.remote.post(priority, WhenFull::Block, Location::caller(), f, |f, _| f())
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
    ) -> Result<RemoteJoinHandle<F::Output>, PostError<F>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let location = Location::caller();
        let (reply, result) = async_channel::bounded(1);
        let request = Box::new(Request { future, reply, priority, location });
        let posted =
            self.remote.post(priority, WhenFull::Refuse, location, request, Request::start);
        posted.map_err(|error| error.map(|request| request.future))?;
        Ok(RemoteJoinHandle(Box::pin(result)))
    }

    /// Makes [`EventLoop::run`](crate::EventLoop::run) return, as [`quit`](crate::quit) does.
    pub fn quit(&self) {
        let quit = |core: &Core| core.quit_requested.set(true);
        context::try_with(|core| match core {
            Some(core) if core.id == self.remote.id => quit(core),
            _ => drop(self.remote.send_chore(quit)),
        });
    }

    /// Keeps [`EventLoop::run`](crate::EventLoop::run) going until the guard is dropped.
    pub fn keep_alive(&self) -> KeepAlive {
        self.remote.add_keep_alive();
        KeepAlive(self.clone())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("loop", &self.remote.id.0).finish()
    }
}

/// Keeps a loop's `run` going while it waits for other threads. It may be dropped on any thread.
#[derive(Debug)]
#[must_use = "the loop is kept alive only until this is dropped"]
pub struct KeepAlive(Handle);

impl Drop for KeepAlive {
    fn drop(&mut self) {
        self.0.remote.remove_keep_alive();
    }
}

struct Request<F: Future> {
    future: F,
    reply: async_channel::Sender<Result<F::Output, JoinError>>,
    priority: Priority,
    location: super::Location,
}

impl<F: Future + 'static> Request<F> {
    /// The post has waited its turn, so the future starts within it.
    #[expect(clippy::boxed_local, reason = "a large future must not be copied across the stack")]
    fn start(self: Box<Self>, core: &Core) {
        let Request { future, reply, priority, location } = *self;
        let body = body::future("Handle::spawn_at", async move {
            let mut future = pin!(future);
            let result = std::future::poll_fn(|cx| {
                context::with("Handle::spawn_at", |core| {
                    match core.catch(location, || future.as_mut().poll(cx)) {
                        Ok(poll) => poll.map(Ok),
                        Err(panic) => Poll::Ready(Err(JoinError::Panicked(panic))),
                    }
                })
            });
            let _ = reply.try_send(result.await);
        });
        core.poll_now(core.add_task(body, Role::Future, lane_of(priority), location));
    }
}

/// A future spawned through a [`Handle`]. Await it, on any thread and any executor, for the
/// future's output. Dropping it detaches the future.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` is cancel safe.
pub struct RemoteJoinHandle<T>(Pin<Box<async_channel::Receiver<Result<T, JoinError>>>>);

impl<T> Future for RemoteJoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll_next(cx).map(|result| result.unwrap_or(Err(JoinError::Cancelled)))
    }
}

impl<T> fmt::Debug for RemoteJoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteJoinHandle").finish_non_exhaustive()
    }
}
