//! The one future type of every I/O operation.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use crate::reactor::{Direction, Source};
use crate::sys::Resource;

/// An I/O operation that gives an `io::Result<T>`. The function that returns it says whether it is
/// cancel safe.
///
/// One on a socket or descriptor fails with an error that says so if it is polled outside a loop,
/// or in another than the one that first polled that socket, while that one exists. One that uses
/// the blocking pool panics outside a loop.
#[must_use = "futures do nothing unless awaited"]
pub struct Operation<'a, T>(Form<'a, T>);

/// Datagram operations are not boxed, since a program may make millions a second.
enum Form<'a, T> {
    Boxed(Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>),
    Receive(&'a dyn Receives<T>, &'a mut [u8]),
    Send(&'a dyn Sends<T>, &'a [u8], Option<SocketAddr>),
}

pub(crate) trait Receives<T>: Sync {
    fn poll_receive(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<T>>;
}

pub(crate) trait Sends<T>: Sync {
    /// Sends to `target`, or with `None` to the connected peer.
    fn poll_send(
        &self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        target: Option<SocketAddr>,
    ) -> Poll<io::Result<T>>;
}

impl<'a, T> Operation<'a, T> {
    pub(crate) fn new(future: impl Future<Output = io::Result<T>> + Send + 'a) -> Self {
        Operation(Form::Boxed(Box::pin(future)))
    }

    pub(crate) fn receive(socket: &'a dyn Receives<T>, buffer: &'a mut [u8]) -> Self {
        Operation(Form::Receive(socket, buffer))
    }

    pub(crate) fn send(
        socket: &'a dyn Sends<T>,
        datagram: &'a [u8],
        target: Option<SocketAddr>,
    ) -> Self {
        Operation(Form::Send(socket, datagram, target))
    }

    /// Tries `attempt` each time that `source` may be ready, until it does not block.
    pub(crate) fn when_ready<R: Resource + Send + Sync>(
        source: &'a Source<R>,
        direction: Direction,
        mut attempt: impl FnMut(&R) -> io::Result<T> + Send + 'a,
    ) -> Self {
        Operation::new(poll_fn(move |cx| source.poll_io(cx, direction, &mut attempt)))
    }
}

impl<T> Future for Operation<'_, T> {
    type Output = io::Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        match &mut self.0 {
            Form::Boxed(future) => future.as_mut().poll(cx),
            Form::Receive(socket, buffer) => socket.poll_receive(cx, buffer),
            Form::Send(socket, datagram, target) => socket.poll_send(cx, datagram, *target),
        }
    }
}

impl<T> fmt::Debug for Operation<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation").finish_non_exhaustive()
    }
}
