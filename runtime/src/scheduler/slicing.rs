//! Cutting long work into slices.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::core::context;
use crate::core::scheduling::slice;
use crate::task::{YieldNow, yield_now};

/// Whether long work should pause: the task has used up its [slice](crate::Builder::time_slice) of
/// 5 ms, a frame is due, or work of a higher priority waits.
///
/// It is cheap enough for an inner loop. Every 25 to 50 µs it also looks at I/O, timers and other
/// threads' posts, without running anything, so a sliced job notices a key press.
///
/// # Panics
///
/// Outside a loop.
#[inline]
#[track_caller]
#[doc(alias = "shouldYield", alias = "isInputPending")]
pub fn should_yield() -> bool {
    context::with("should_yield", slice::should_yield)
}

/// [`yield_now`] if [`should_yield`], and otherwise goes straight on.
#[inline]
pub fn yield_if_needed() -> YieldIfNeeded {
    YieldIfNeeded(None)
}

/// The future of [`yield_if_needed`]. Dropping it loses nothing.
///
/// # Panics
///
/// If it is polled outside a loop.
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct YieldIfNeeded(Option<YieldNow>);

impl Future for YieldIfNeeded {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.0.is_none() && !should_yield() {
            return Poll::Ready(());
        }
        Pin::new(self.0.get_or_insert_with(yield_now)).poll(cx)
    }
}
