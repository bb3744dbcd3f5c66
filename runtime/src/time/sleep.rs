//! The future that waits for a deadline.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::Instant;
use crate::core::ids::LoopId;
use crate::core::timers::{Alarm, Pace, TimerId};
use crate::core::{Core, context, remote};

/// Waits until `duration` from now.
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    context::try_with(|core| match core {
        Some(core) => sleep_until(core.clock.now() + duration),
        None => Sleep { deadline: Instant::real_now() + duration, state: State::Loose(duration) },
    })
}

/// Waits until `deadline`.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep { deadline, state: State::Unarmed }
}

/// The future of [`sleep()`] and [`sleep_until`]. It always yields once, even if it is overdue.
///
/// It joins the loop that first polls it. Dropping it, on any thread, cancels the timer.
///
/// # Panics
///
/// If it is polled outside a loop, or in another loop while the first still exists.
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    deadline: Instant,
    state: State,
}

enum State {
    /// Made outside any loop, so if its loop's clock is virtual the delay has yet to start.
    Loose(Duration),
    Unarmed,
    Armed(LoopId, TimerId),
    Elapsed,
}

impl Sleep {
    /// When it completes.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Waits for `deadline` instead, even if it has completed. A task that is waiting for it
    /// need not poll it again.
    pub fn reset(&mut self, deadline: Instant) {
        self.deadline = deadline;
        let State::Armed(owner, timer) = self.state else {
            self.state = State::Unarmed;
            return;
        };
        let rearmed = context::try_with(|core| {
            let core = core.filter(|core| core.id == owner)?;
            Some(core.arm(deadline, Pace::Exact, core.disarm(timer)?))
        });
        match rearmed {
            Some(timer) => self.state = State::Armed(owner, timer),
            None => *self = sleep_until(deadline),
        }
    }

    #[inline]
    fn poll_in(&mut self, core: &Core, cx: &Context<'_>) -> Poll<()> {
        match self.state {
            State::Armed(owner, timer) if owner == core.id => {
                if core.rewire(timer, cx.waker()) {
                    return Poll::Pending;
                }
                self.state = State::Elapsed;
                return Poll::Ready(());
            }
            State::Elapsed => return Poll::Ready(()),
            State::Armed(owner, _) => assert!(
                remote::find(owner).is_none(),
                "frameloop: a `Sleep` was polled in a loop other than the one that first polled it"
            ),
            State::Loose(delay) if core.clock.as_virtual().is_some() => {
                self.deadline = core.clock.now() + delay;
            }
            State::Loose(_) | State::Unarmed => {}
        }
        let timer = core.arm(self.deadline, Pace::Exact, Alarm::Wake(cx.waker().clone()));
        self.state = State::Armed(core.id, timer);
        Poll::Pending
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        context::with("Sleep", |core| self.poll_in(core, cx))
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let State::Armed(owner, timer) = self.state {
            context::try_with(|core| match core {
                Some(core) if core.id == owner => drop(core.disarm(timer)),
                _ => disarm_remotely(owner, timer),
            });
        }
    }
}

#[cold]
fn disarm_remotely(owner: LoopId, timer: TimerId) {
    if let Some(remote) = remote::find(owner) {
        remote.send_chore(move |core| {
            // Woken rather than dropped, in case the sleep was only reset.
            if let Some(Alarm::Wake(waker)) = core.disarm(timer) {
                core.wake_foreign(waker);
            }
        });
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
