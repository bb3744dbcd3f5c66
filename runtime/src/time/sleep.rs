//! The future that waits for a deadline.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::Instant;
use super::remote_timer::RemoteTimer;
use crate::core::{Core, context};
use crate::reactor::{TimerClass, TimerId, alarms};
use crate::remote::{self, OffLoop, send};
use crate::sched::{coop, current};
use crate::task::{LoopId, TaskId};

/// Waits until `duration` from now.
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    context::try_with(|core| match core {
        Some(core) => Sleep { deadline: core.clock().now() + duration, state: State::Relative },
        None => Sleep { deadline: OffLoop::now() + duration, state: State::Unbound(duration) },
    })
}

/// Waits until `deadline`.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep { deadline, state: State::Absolute }
}

/// The future of [`sleep()`] and [`sleep_until`]. It yields once, even if it is overdue.
///
/// There is one exception, so that a deadline which is made afresh on each pass of a select still
/// wins: once a task has dropped an overdue `sleep_until` that it had polled, its next one for
/// that deadline or an earlier one is ready at once.
///
/// It joins the loop that first polls it. Dropping it, on any thread, cancels the timer.
///
/// # Panics
///
/// If it is polled outside both a loop and an offloaded future, or in another loop while the first
/// still exists.
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    deadline: Instant,
    state: State,
}

enum State {
    /// The sleep was made outside any loop. If its loop has a virtual clock, the delay starts at
    /// the first poll.
    Unbound(Duration),
    Relative,
    Absolute,
    Armed(LoopId, TimerId),
    /// The timer is armed for an absolute deadline that had already passed.
    Overdue(LoopId, TimerId),
    /// Armed from an offloaded future.
    Remote(RemoteTimer),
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
        let is_put_off = deadline > std::mem::replace(&mut self.deadline, deadline);
        let Some((owner, timer)) = self.timer() else {
            if let State::Remote(timer) = std::mem::replace(&mut self.state, State::Absolute) {
                timer.cancel_and_wake();
            }
            return;
        };
        let rearmed = context::try_with(|core| {
            let core = core.filter(|core| core.id() == owner)?;
            let alarm = core.timers().disarm(timer);
            Some(alarm.map(|alarm| core.arm(deadline, timer.class(), alarm)))
        });
        match rearmed {
            Some(Some(timer)) => self.state = State::Armed(owner, timer),
            // The timer has fired since the last poll. If it were armed again, a deadline that is
            // reset on each pass of a select would never win.
            Some(None) if !is_put_off => self.state = State::Elapsed,
            _ => *self = sleep_until(deadline),
        }
    }

    pub(crate) fn is_armed(&self) -> bool {
        self.timer().is_some()
    }

    #[inline]
    fn timer(&self) -> Option<(LoopId, TimerId)> {
        match self.state {
            State::Armed(owner, timer) | State::Overdue(owner, timer) => Some((owner, timer)),
            _ => None,
        }
    }

    #[inline]
    fn poll_in(&mut self, core: &Core, cx: &Context<'_>) -> Poll<()> {
        let mut is_overdue = false;
        match self.state {
            State::Armed(owner, timer) | State::Overdue(owner, timer) if owner == core.id() => {
                if core.timers().replace_alarm(timer, alarms::waking(core, cx.waker())) {
                    return Poll::Pending;
                }
                self.state = State::Elapsed;
                return Poll::Ready(());
            }
            State::Elapsed => return coop::poll_proceed_cheaply(Some(core), cx),
            State::Armed(owner, _) | State::Overdue(owner, _) => assert!(
                remote::find(owner).is_none(),
                "frameloop: a `Sleep` was polled in a loop other than the one that first polled it"
            ),
            State::Unbound(delay) if core.clock().as_virtual().is_some() => {
                self.deadline = core.clock().now() + delay;
            }
            State::Absolute if self.deadline <= core.clock().now() => {
                if DroppedDeadline::take(core, self.deadline) {
                    self.state = State::Elapsed;
                    return coop::poll_proceed_cheaply(Some(core), cx);
                }
                is_overdue = true;
            }
            State::Unbound(_) | State::Relative | State::Absolute | State::Remote(_) => {}
        }
        let class = TimerClass::exact(current::priority(core));
        let timer = core.arm(self.deadline, class, alarms::waking(core, cx.waker()));
        self.state = match is_overdue {
            true => State::Overdue(core.id(), timer),
            false => State::Armed(core.id(), timer),
        };
        Poll::Pending
    }

    #[cold]
    fn poll_off_loop(&mut self, cx: &Context<'_>) -> Poll<()> {
        let off_loop = OffLoop::expect("Sleep");
        let is_due = self.deadline <= OffLoop::now();
        match &self.state {
            State::Elapsed => {}
            State::Remote(timer) if !is_due => ready!(timer.poll(cx.waker())),
            State::Remote(_) => {}
            // A future whose sleeps are all overdue must still give up its thread, and be abortable.
            _ if is_due && !(off_loop.should_yield)() => {}
            _ => {
                let timer = RemoteTimer::arm(&off_loop, self.deadline, cx.waker());
                *self = Sleep { deadline: self.deadline, state: State::Remote(timer) };
                return Poll::Pending;
            }
        }
        *self = Sleep { deadline: self.deadline, state: State::Elapsed };
        Poll::Ready(())
    }
}

/// The latest overdue deadline whose `Sleep` a task dropped before it could complete.
#[derive(Clone, Default)]
struct DroppedDeadline(Rc<Cell<Option<Instant>>>);

impl DroppedDeadline {
    /// The record is kept outside any wrapper, since that may be made afresh for each sleep.
    fn task(core: &Core) -> Option<TaskId> {
        core.running().task().map(|task| core.tasks().owner(task))
    }

    #[cold]
    fn note(core: &Core, deadline: Instant) {
        let Some(task) = DroppedDeadline::task(core) else { return };
        match core.tasks().attachment::<DroppedDeadline>(task) {
            Some(DroppedDeadline(latest)) => latest.set(latest.get().max(Some(deadline))),
            None => core.tasks().attach(task, DroppedDeadline(Rc::new(Some(deadline).into()))),
        }
    }

    /// Whether the task has dropped an overdue sleep for `deadline` or later. A match clears the
    /// record.
    #[cold]
    fn take(core: &Core, deadline: Instant) -> bool {
        let dropped = DroppedDeadline::task(core).and_then(|task| core.tasks().attachment(task));
        dropped.is_some_and(|DroppedDeadline(latest)| {
            latest.get() >= Some(deadline) && latest.take().is_some()
        })
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        context::with_any(|core| match core {
            Some(core) => self.poll_in(core, cx),
            None => self.poll_off_loop(cx),
        })
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let Some((owner, timer)) = self.timer() {
            context::try_with(|core| match core {
                Some(core) if core.id() == owner => {
                    drop(core.timers().disarm(timer));
                    if let State::Overdue(..) = self.state {
                        DroppedDeadline::note(core, self.deadline);
                    }
                }
                _ => disarm_remotely(owner, timer),
            });
        }
    }
}

#[cold]
fn disarm_remotely(owner: LoopId, timer: TimerId) {
    if let Some(remote) = remote::find(owner) {
        send::command(&remote, move |core| {
            // The alarm is fired rather than dropped, since the sleep may only have been reset.
            if let Some(alarm) = core.timers().disarm(timer) {
                alarms::fire(core, alarm, Instant::NEVER);
            }
        });
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
