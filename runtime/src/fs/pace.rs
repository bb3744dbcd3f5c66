//! Yielding between the operations on a file's buffer.

use std::task::{Context, Poll};
use std::time::Duration;

use crate::core::context;
use crate::remote::OffLoop;
use crate::sched::slice;
use crate::util::instant::Instant;
use crate::util::virtual_clock::Step;

/// Asking whether to yield costs as much as reading a short line, so while a whole stride of
/// operations takes less than this, the stride grows.
const QUICK: Duration = Duration::from_micros(5);
const LONGEST_STRIDE: u8 = 16;

pub struct Pace {
    /// How many operations there are for each time that `should_yield` is asked.
    stride: u8,
    /// How many more operations go ahead without asking.
    unasked: u8,
    asked_at: Instant,
}

impl Pace {
    pub fn new() -> Pace {
        Pace { stride: 1, unasked: 0, asked_at: Instant::ZERO }
    }

    /// Yields if `should_yield`, but never twice in a row, so that the caller always makes
    /// progress.
    #[inline]
    pub fn poll_turn(&mut self, cx: &Context<'_>) -> Poll<()> {
        let Some(fewer) = self.unasked.checked_sub(1) else { return self.ask(cx) };
        self.unasked = fewer;
        Poll::Ready(())
    }

    fn ask(&mut self, cx: &Context<'_>) -> Poll<()> {
        let (now, should_yield) = context::try_with(|core| match core {
            Some(core) => {
                let now = core.clock().estimate(Step::WithinTask);
                (now, slice::should_yield_at(core, now))
            }
            None => (OffLoop::now(), (OffLoop::expect("fs::File").should_yield)()),
        });
        let is_quick = now - std::mem::replace(&mut self.asked_at, now) < QUICK;
        self.stride = if is_quick { LONGEST_STRIDE.min(2 * self.stride) } else { 1 };
        if should_yield {
            self.unasked = 1;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.unasked = self.stride - 1;
        Poll::Ready(())
    }
}
