//! Makes a source that is always ready yield, so that one poll cannot go on for ever.

use std::task::{Context, Poll, ready};

use super::{Core, context, waker};

const OPERATIONS_PER_POLL: u32 = 32;

/// A foreign `block_on` within a task polls again without returning to us. After this many
/// refusals to one that might be, the allowance is renewed so that it can finish.
const REFUSALS_PER_RENEWAL: u32 = 128;

/// Operations that went ahead in this poll, and then those that were refused.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    used: u32,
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
            if self.served_in == Some(core.task_polls.get()) {
                core.coop.set(Allowance { used: core.coop.get().used.max(OPERATIONS_PER_POLL) });
                ready!(core.poll_proceed(cx));
            }
            self.served_in = Some(core.task_polls.get());
            Poll::Ready(())
        })
    }
}

impl Core {
    #[inline]
    pub(super) fn begin_poll(&self) {
        self.task_polls.set(self.task_polls.get() + 1);
        self.coop.set(Allowance::default());
    }

    /// Ready if the running task may do one more operation. Otherwise it is queued anew.
    #[inline]
    pub fn poll_proceed(&self, cx: &Context<'_>) -> Poll<()> {
        let used = self.coop.get().used.saturating_add(1);
        self.coop.set(Allowance { used });
        if used <= OPERATIONS_PER_POLL {
            return Poll::Ready(());
        }
        if used > OPERATIONS_PER_POLL + REFUSALS_PER_RENEWAL
            && waker::task_of(cx.waker(), self.id).is_none()
        {
            self.begin_poll();
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Gives back an operation that found nothing to do, so that waiting on many sources is free.
    #[inline]
    pub fn refund_operation(&self) {
        self.coop.set(Allowance { used: self.coop.get().used.saturating_sub(1) });
    }
}
