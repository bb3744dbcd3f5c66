//! Cutting long work into slices.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::core::context;
use crate::remote::OffLoop;
use crate::sched::slice;
use crate::task::waker;

/// Whether long work should pause: the task has used up its [slice](crate::Builder::time_slice) of
/// 5 ms, a frame is due, or work of a higher priority waits.
///
/// It is cheap enough for an inner loop. Now and then it also looks at I/O, timers and other
/// threads' posts, without running anything, so a sliced job notices a key press.
///
/// In a page a slice lasts at most 2 ms. The clock is slow to read there, so quick items share a
/// reading, up to 64 of them. Newly queued urgent work is still noticed at once.
///
/// In an offloaded future it says whether that has been aborted, or after a slice, whether another
/// waits for its thread or its priority has changed.
///
/// # Panics
///
/// Outside both a loop and an offloaded future.
#[inline]
#[track_caller]
#[doc(alias = "shouldYield", alias = "isInputPending")]
pub fn should_yield() -> bool {
    #[cfg(target_family = "wasm")]
    return crate::sched::slice_page::should_yield();
    #[cfg(not(target_family = "wasm"))]
    match context::try_with(|core| core.map(slice::should_yield)) {
        Some(should_yield) => should_yield,
        None => (OffLoop::expect("should_yield").should_yield)(),
    }
}

/// [`yield_now`](crate::yield_now) if [`should_yield`], and otherwise goes straight on.
///
/// # Panics
///
/// When [`should_yield`] would.
#[inline]
pub fn yield_if_needed() -> impl Future<Output = ()> + Send + Sync + Unpin {
    YieldIfNeeded { has_yielded: false }
}

/// `poll_fn` would cost a call for each item in a build that is optimised for size.
struct YieldIfNeeded {
    has_yielded: bool,
}

impl Future for YieldIfNeeded {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.has_yielded || !should_yield() {
            return Poll::Ready(());
        }
        self.has_yielded = true;
        waker::wake_after_yield(cx.waker());
        Poll::Pending
    }
}
