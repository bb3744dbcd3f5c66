//! Makes a source that is always ready yield, so that one poll cannot go on for ever.

use std::task::{Context, Poll, ready};

use crate::core::tasks::waker;
use crate::core::{Core, context};

const OPERATIONS_PER_POLL: u32 = 32;

/// A foreign `block_on` within a task polls again without returning to us. After this many
/// refusals to one that might be, the allowance is renewed so that it can finish.
const REFUSALS_PER_RENEWAL: u32 = 128;

/// Ready if the running task may do one more operation. Otherwise it is queued anew.
#[inline]
pub fn poll_proceed(core: &Core, cx: &Context<'_>) -> Poll<()> {
    let running = core.running();
    let used = running.operations.get().saturating_add(1);
    running.operations.set(used);
    if used <= OPERATIONS_PER_POLL {
        return Poll::Ready(());
    }
    if used > OPERATIONS_PER_POLL + REFUSALS_PER_RENEWAL
        && waker::task_of(cx.waker(), core.id()).is_none()
    {
        running.renew_allowance();
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// Gives back an operation that found nothing to do, so that waiting on many sources is free.
#[inline]
pub fn refund(core: &Core) {
    core.running().operations.update(|used| used.saturating_sub(1));
}

/// Holds a stream to one item a task.
#[derive(Default)]
pub struct OnePerTask {
    /// How many polls the loop had begun when the last item went out.
    served_in: Option<u64>,
}

impl OnePerTask {
    /// Ready if an item may go out now. Otherwise the task is queued anew.
    pub fn poll_turn(&mut self, cx: &Context<'_>) -> Poll<()> {
        context::try_with(|core| {
            let Some(core) = core else { return Poll::Ready(()) };
            let running = core.running();
            if self.served_in == Some(running.polls.get()) {
                running.operations.update(|used| used.max(OPERATIONS_PER_POLL));
                ready!(poll_proceed(core, cx));
            }
            self.served_in = Some(running.polls.get());
            Poll::Ready(())
        })
    }
}
