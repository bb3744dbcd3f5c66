//! When the loop must next attend to something other than its tasks.

use std::cell::Cell;
use std::time::Duration;

use crate::util::instant::Instant;

/// The most timers, wakes, commands or sockets that one batch of intake takes.
pub const BATCH: usize = 256;

/// A kind of event that can arrive in numbers too large for one batch.
#[derive(Clone, Copy)]
pub enum Burst {
    Timers,
    Sockets,
    Wakes,
    Commands,
}

#[derive(Clone, Copy)]
pub struct FrameDeadline {
    /// When the next frame is due if no task waits.
    pub due: Instant,
    /// When the next frame is due even if tasks wait.
    pub overdue: Instant,
}

pub struct NextCheck {
    /// The earliest of `due`, the frame and `latest`, so that one comparison a turn is enough.
    earliest: Cell<Instant>,
    /// This is `ZERO` if a driver must be attended to after every task.
    latest: Cell<Instant>,
    /// Until this time no timer is due, and I/O need not be polled.
    due: Cell<Instant>,
    next_io_poll: Cell<Instant>,
    /// The time of the last I/O poll, and how many tasks had run by then.
    last_io_poll: Cell<(Instant, u64)>,
    frame_deadline: Cell<FrameDeadline>,
    /// A bit for each `Burst` that has been taken in only in part.
    bursts: Cell<u8>,
    intake_time: Cell<Duration>,
}

impl NextCheck {
    pub fn new() -> NextCheck {
        let no_frame = FrameDeadline { due: Instant::NEVER, overdue: Instant::NEVER };
        NextCheck {
            earliest: Cell::new(Instant::ZERO),
            latest: Cell::new(Instant::NEVER),
            due: Cell::new(Instant::ZERO),
            next_io_poll: Cell::new(Instant::ZERO),
            last_io_poll: Cell::new((Instant::ZERO, 0)),
            frame_deadline: Cell::new(no_frame),
            bursts: Cell::new(0),
            intake_time: Cell::default(),
        }
    }

    /// Whether `now` is before the next check, so that only tasks need the loop.
    #[inline(always)]
    pub fn is_before(&self, now: Instant) -> bool {
        now < self.earliest.get()
    }

    #[inline]
    pub fn check_by(&self, deadline: Instant) {
        self.due.set(self.due.get().min(deadline));
        self.earliest.set(self.earliest.get().min(deadline));
    }

    pub fn check_after_every_task(&self) {
        self.latest.set(Instant::ZERO);
        self.check_by(Instant::ZERO);
    }

    #[inline]
    pub(super) fn due(&self) -> Instant {
        self.due.get()
    }

    pub(super) fn plan_check(&self, next_timer: Instant) {
        let next = next_timer.min(self.next_io_poll());
        self.due.set(if self.is_behind() { Instant::ZERO } else { next });
        self.set_frame_deadline(self.frame_deadline());
    }

    #[inline]
    pub(super) fn next_io_poll(&self) -> Instant {
        self.next_io_poll.get()
    }

    pub fn set_next_io_poll(&self, time: Instant) {
        self.next_io_poll.set(time);
    }

    pub(super) fn last_io_poll(&self) -> (Instant, u64) {
        self.last_io_poll.get()
    }

    pub(super) fn set_last_io_poll(&self, time: Instant, tasks: u64) {
        self.last_io_poll.set((time, tasks));
    }

    #[inline]
    pub fn frame_deadline(&self) -> FrameDeadline {
        self.frame_deadline.get()
    }

    pub fn set_frame_deadline(&self, frame: FrameDeadline) {
        self.frame_deadline.set(frame);
        self.earliest.set(self.due.get().min(frame.due).min(self.latest.get()));
    }

    /// Whether a burst has been taken in only in part. Until the rest is in, only urgent tasks run,
    /// so that the order of the others does not depend on where the batches end.
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.bursts.get() != 0
    }

    #[inline]
    pub fn is_behind_with(&self, burst: Burst) -> bool {
        self.bursts.get() & 1 << burst as u8 != 0
    }

    #[inline]
    pub fn set_behind(&self, burst: Burst, is_behind: bool) {
        self.bursts
            .update(|bursts| bursts & !(1 << burst as u8) | u8::from(is_behind) << burst as u8);
        if is_behind {
            self.check_by(Instant::ZERO);
        }
    }

    pub fn intake_time(&self) -> Duration {
        self.intake_time.get()
    }

    pub(super) fn count_intake(&self, time: Duration) {
        self.intake_time.update(|total| total.saturating_add(time));
    }
}
