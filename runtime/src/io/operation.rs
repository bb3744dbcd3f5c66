//! The boxed future that most I/O operations return.

use std::future::poll_fn;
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
/// the blocking pool panics outside both a loop and an offloaded future.
#[must_use = "futures do nothing unless awaited"]
pub struct Operation<'a, T>(Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>);

impl<'a, T> Operation<'a, T> {
    pub(crate) fn new(future: impl Future<Output = io::Result<T>> + Send + 'a) -> Self {
        Operation(Box::pin(future))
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
        self.0.as_mut().poll(cx)
    }
}

impl<T> fmt::Debug for Operation<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation").finish_non_exhaustive()
    }
}
