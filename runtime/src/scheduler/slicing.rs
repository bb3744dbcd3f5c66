//! Cutting long work into slices.

use std::future::poll_fn;
use std::task::Poll;

use crate::core::context;
use crate::sched::slice;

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

/// [`yield_now`](crate::yield_now) if [`should_yield`], and otherwise goes straight on.
///
/// # Panics
///
/// If it is polled outside a loop.
#[inline]
pub fn yield_if_needed() -> impl Future<Output = ()> + Send + Sync + Unpin {
    let mut has_yielded = false;
    poll_fn(move |cx| {
        if has_yielded || !should_yield() {
            return Poll::Ready(());
        }
        has_yielded = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}
