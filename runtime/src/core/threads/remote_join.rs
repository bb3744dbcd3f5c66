//! Spawning a future from another thread, and awaiting it there.

use std::fmt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use futures_core::Stream;

use super::inbox::WhenFull;
use super::remote::Remote;
use super::send;
use crate::core::errors::{JoinError, PostError};
use crate::core::scheduling::Scope;
use crate::core::tasks::{Kind, lifecycle, spawn};
use crate::core::{Core, Location, context};
use crate::ground::priority::Priority;

pub(super) fn spawn<F>(
    remote: &Remote,
    priority: Priority,
    location: Location,
    future: F,
) -> Result<RemoteJoinHandle<F::Output>, PostError<F>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (reply, result) = async_channel::bounded(1);
    let request = Box::new(Request { future, reply, priority, location });
    let posted = send::post(remote, priority, WhenFull::Refuse, location, request, Request::start);
    posted.map_err(|error| error.map(|request| request.future))?;
    Ok(RemoteJoinHandle(Box::pin(result)))
}

struct Request<F: Future> {
    future: F,
    reply: async_channel::Sender<Result<F::Output, JoinError>>,
    priority: Priority,
    location: Location,
}

impl<F: Future + 'static> Request<F> {
    /// The post has waited its turn, so the future starts within it.
    #[expect(clippy::boxed_local, reason = "a large future must not be copied across the stack")]
    fn start(self: Box<Self>, core: &Core) {
        let Request { future, reply, priority, location } = *self;
        let body = spawn::body_of("Handle::spawn_at", async move {
            let mut future = pin!(future);
            let result = std::future::poll_fn(|cx| {
                let poll = || future.as_mut().poll(cx);
                match context::current(|core| core.errors().catch(location, poll)) {
                    Ok(poll) => poll.map(Ok),
                    Err(panic) => Poll::Ready(Err(JoinError::Panicked(panic))),
                }
            });
            let _ = reply.try_send(result.await);
        });
        let placement = Scope::plain(priority).into();
        lifecycle::poll_now(core, spawn::add(core, body, Kind::Future, placement, location));
    }
}

/// A future spawned through a [`Handle`](crate::Handle). Await it, on any thread and any executor,
/// for the future's output. Dropping it detaches the future.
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
