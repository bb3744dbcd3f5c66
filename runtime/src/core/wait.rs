//! Taking in what has arrived, and sleeping until something does.

use std::cell::Cell;
use std::time::Duration;

use super::Core;
use super::probe::Note;
use crate::ground::clock::VirtualClock;
use crate::ground::doorbell::Reason;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::Reach;

/// How often a busy loop polls I/O. A poll can cost a microsecond, which is 2% of this.
const IO_INTERVAL: Duration = Duration::from_micros(50);

/// A frame's own bookkeeping takes up to this long when the CPU's caches have gone cold.
const FRAME_HEAD_START: Duration = Duration::from_micros(40);

/// The times at which the loop must look up from its tasks.
pub struct Schedule {
    /// Until then no timer is due and I/O need not be polled, so one comparison a turn does.
    next_check: Cell<Instant>,
    next_io_poll: Cell<Instant>,
    /// Whether a frame is wanted and the loop is visible.
    pub frame_wanted: Cell<bool>,
    /// The vsync tick of the wanted frame, once it is known.
    pub next_frame: Cell<Instant>,
    /// In precise mode a frame gets ready this long before its tick, and then waits for it.
    pub head_start: Duration,
    /// The tick of the latest frame that had a head start, until its first callback.
    pub awaited_tick: Cell<Option<Instant>>,
    /// After a frame, waiting tasks have the thread until this.
    pub tasks_own_until: Cell<Instant>,
    /// Lets features below `frame` ask for one.
    pub request_frame: Cell<fn(&Core)>,
    /// Jobs on other threads that virtual time must not jump past.
    pub blocking_jobs: Cell<usize>,
    pub sleeps: Cell<u64>,
    spin: Duration,
}

impl Schedule {
    pub fn new(spin: Duration) -> Schedule {
        Schedule {
            next_check: Cell::new(Instant::DAWN),
            next_io_poll: Cell::new(Instant::DAWN),
            frame_wanted: Cell::new(false),
            next_frame: Cell::new(Instant::NEVER),
            head_start: spin.min(FRAME_HEAD_START),
            awaited_tick: Cell::new(None),
            tasks_own_until: Cell::new(Instant::DAWN),
            request_frame: Cell::new(|_| {}),
            blocking_jobs: Cell::new(0),
            sleeps: Cell::new(0),
            spin,
        }
    }

    #[inline]
    pub fn check_by(&self, deadline: Instant) {
        self.next_check.set(self.next_check.get().min(deadline));
    }

    /// Spins out what is left of a frame's head start.
    #[inline]
    pub fn await_tick(&self) {
        if let Some(tick) = self.awaited_tick.take() {
            while Instant::real_now() < tick {
                std::hint::spin_loop();
            }
        }
    }

    /// When the wanted frame is due even though tasks wait.
    #[inline]
    pub fn frame_overrides_tasks_at(&self) -> Instant {
        self.next_frame.get().max(self.tasks_own_until.get())
    }
}

impl Core {
    #[inline]
    pub fn has_runnable(&self, reach: Reach) -> bool {
        self.table.borrow().selector.has_runnable(reach)
    }

    #[inline]
    pub fn is_frame_due(&self) -> bool {
        let now = self.now.get();
        now >= self.schedule.next_frame.get()
            && (now >= self.schedule.tasks_own_until.get() || !self.has_runnable(Reach::AboveIdle))
    }

    /// Whether the rest of the turn would do nothing: nothing has arrived, no frame is due, and
    /// another task waits. A busy loop finds this in nearly every turn.
    #[inline(always)]
    pub fn is_uneventful(&self) -> bool {
        let now = self.now.get();
        now < self.schedule.next_check.get()
            && now < self.schedule.next_frame.get()
            && !self.remote.doorbell.is_ringing()
            && self.has_runnable(Reach::AboveIdle)
    }

    /// Queues what has arrived: posts and wakes from other threads, ripe timers, and ready I/O.
    #[inline]
    pub fn take_in(&self) {
        self.take_in_posts();
        if self.now.get() >= self.schedule.next_check.get() {
            self.take_in_timers_and_io();
        }
    }

    #[inline]
    pub fn take_in_posts(&self) {
        if self.remote.doorbell.is_ringing() {
            self.take_in_inbox();
        }
    }

    #[inline(never)]
    fn take_in_timers_and_io(&self) {
        let now = self.synchronize();
        self.fire_ripe_timers(now);
        self.poll_io_if_due(now);
        let next_io_poll = self.schedule.next_io_poll.get();
        self.schedule.next_check.set(self.timers.earliest().min(next_io_poll));
        // The next task is not to be charged for this.
        self.now.set(self.clock.now());
    }

    /// Returns whether it was due. On virtual time, which may stand still, it always is.
    pub fn poll_io_if_due(&self, now: Instant) -> bool {
        if now < self.schedule.next_io_poll.get() {
            return false;
        }
        if !self.reactor.sources.is_empty() {
            self.poll_io(Instant::DAWN);
        }
        self.io_was_polled(now);
        true
    }

    fn io_was_polled(&self, now: Instant) {
        if self.clock.as_virtual().is_none() {
            self.schedule.next_io_poll.set(now + IO_INTERVAL);
        }
        self.review_probe();
    }

    /// Whether a frame or a task that is more urgent than `priority` waits. It runs nothing, and
    /// leaves ripe timers where they are, since those join their queues only between tasks.
    #[inline]
    pub fn has_more_urgent_than(&self, priority: Priority, now: Instant) -> bool {
        now >= self.schedule.frame_overrides_tasks_at()
            || now >= self.schedule.next_io_poll.get() && self.look_around(priority)
            || self.table.borrow().selector.has_runnable_above(priority)
    }

    #[inline(never)]
    fn look_around(&self, priority: Priority) -> bool {
        let now = self.clock.synchronize();
        self.admit_tasks();
        // A chore may be a vsync tick, but cannot be done in the middle of a task.
        if self.remote.doorbell.is_ringing_for(Reason::Chore)
            || self.has_ripe_timer_above(priority, now)
        {
            return true;
        }
        self.poll_io_if_due(now);
        false
    }

    /// The time by which the loop must run again.
    pub fn next_deadline(&self) -> Instant {
        self.next_timer().min(self.schedule.next_frame.get())
    }

    /// Blocks until something arrives, a timer or a frame is due, or `limit`.
    pub fn sleep(&self, limit: Instant) {
        let deadline = self.next_deadline().min(limit);
        if deadline > self.clock.now() {
            self.note(Note::FallingAsleep);
            match self.clock.as_virtual() {
                Some(clock) => self.sleep_virtually(clock, deadline, limit),
                None => self.sleep_really(deadline),
            }
        }
        self.synchronize();
        self.schedule.check_by(Instant::DAWN);
    }

    fn sleep_really(&self, deadline: Instant) {
        let spin_from = deadline.unless_never().map_or(deadline, |time| time - self.schedule.spin);
        if self.schedule.spin.is_zero() || spin_from > self.clock.now() {
            if self.block_until(spin_from) {
                self.io_was_polled(self.clock.now());
            }
            return;
        }
        while self.synchronize() < deadline && !self.has_news() {
            self.poll_io_if_due(self.now.get());
            std::hint::spin_loop();
        }
    }

    fn sleep_virtually(&self, clock: &VirtualClock, deadline: Instant, limit: Instant) {
        self.poll_io_if_due(self.clock.now());
        if self.has_news() {
            return;
        }
        if deadline < Instant::NEVER && self.schedule.blocking_jobs.get() == 0 {
            return clock.jump_to(deadline);
        }
        let real_limit = |limit| Instant::real_now() + (limit - self.clock.now());
        self.block_until(limit.unless_never().map_or(limit, real_limit));
    }

    fn has_news(&self) -> bool {
        self.remote.doorbell.is_ringing() || self.has_runnable(Reach::Everything)
    }

    /// Returns whether it did wait.
    fn block_until(&self, deadline: Instant) -> bool {
        self.remote.doorbell.sleep(|| {
            self.schedule.sleeps.set(self.schedule.sleeps.get() + 1);
            self.poll_io(deadline);
        })
    }
}
