//! The boxed future that most I/O operations return.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use crate::sched::coop;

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

    /// An operation whose result is known. A loop over such operations still yields.
    pub(crate) fn ready(result: io::Result<T>) -> Self
    where
        T: Send + 'a,
    {
        Operation::new(async {
            coop::proceed().await;
            result
        })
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
