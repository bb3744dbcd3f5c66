//! A time limit on a future.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use pin_project_lite::pin_project;

use super::{Instant, Sleep, sleep, sleep_until};

/// Gives `future` until `duration` from now to finish. If both are ready, the future wins.
///
/// It is as cancel safe as the future within, and panics when [`Sleep`] would.
pub fn timeout<F: IntoFuture>(
    duration: Duration,
    future: F,
) -> impl Future<Output = Result<F::Output, Elapsed>> {
    Timeout { future: future.into_future(), limit: sleep(duration) }
}

/// Like [`timeout()`], until `deadline`.
pub fn timeout_at<F: IntoFuture>(
    deadline: Instant,
    future: F,
) -> impl Future<Output = Result<F::Output, Elapsed>> {
    Timeout { future: future.into_future(), limit: sleep_until(deadline) }
}

pin_project! {
    struct Timeout<F> {
        #[pin]
        future: F,
        limit: Sleep,
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        #[cfg(not(target_family = "wasm"))]
        crate::virtual_time::note_timeout(this.limit);
        Pin::new(this.limit).poll(cx).map(|()| Err(Elapsed))
    }
}

/// The error of a [`timeout()`] that ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Elapsed;

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the time limit passed")
    }
}

impl Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(elapsed: Elapsed) -> io::Error {
        io::Error::new(io::ErrorKind::TimedOut, elapsed)
    }
}
