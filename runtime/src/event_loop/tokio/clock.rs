//! Keeping tokio's clock and the loop's clock together. The loop is on virtual time exactly while
//! tokio's clock is paused.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::Duration;

use tokio::time;

use crate::core::Core;
use crate::core::probe::Note;
use crate::util::instant::Instant;
use crate::virtual_time::shared_clock;

/// One moment on both clocks. Every method needs tokio to be entered.
pub struct SharedClock {
    ours: Cell<Instant>,
    theirs: time::Instant,
    /// How far tokio's ticks may lie from whole milliseconds after `theirs`. They count from the
    /// start of its runtime, which is the same moment only if its clock started paused.
    slack: Duration,
}

const TICK: Duration = Duration::from_millis(1);

impl SharedClock {
    pub fn new(core: &Core) -> SharedClock {
        let slack = if core.clock().as_virtual().is_some() { Duration::ZERO } else { TICK };
        SharedClock { ours: Cell::new(core.clock().now()), theirs: time::Instant::now(), slack }
    }

    /// tokio's time, on the loop's scale.
    pub fn now(&self) -> Instant {
        self.ours.get() + self.theirs.elapsed()
    }

    /// Follows tokio's `pause` and `resume`, and moves the clock that is behind up to the other.
    pub fn synchronize(&self, core: &Core) {
        let (clock, is_paused) = (core.clock(), is_paused());
        if is_paused && clock.as_virtual().is_none() {
            clock.pause();
            core.remote().share_clock(clock);
            // The loop's clock stopped a little later, which must not move tokio's.
            self.ours.set(self.ours.get() + (clock.now() - self.now()));
            core.next_check().set_next_io_poll(Instant::ZERO);
            core.next_check().check_by(Instant::ZERO);
            core.probe().note(Note::Review);
        }
        let Some(virtual_clock) = clock.as_virtual() else { return };
        if self.now() > clock.now() {
            virtual_clock.jump_to(self.now());
            core.synchronize();
        }
        if !is_paused {
            clock.resume();
            core.remote().share_clock(clock);
            shared_clock::resume(core);
        }
        #[cfg(feature = "tokio-test-util")]
        if is_paused && clock.now() > self.now() {
            // The first poll of `advance` moves the clock, and the rest is only a yield.
            let advance = std::pin::pin!(time::advance(clock.now() - self.now()));
            _ = advance.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
        }
    }

    /// A timer for one of tokio's ticks, which does not take its clock past `deadline`, unless that
    /// is less than a tick away. Older versions of tokio jump only by whole ticks, even from a time
    /// between two.
    pub fn sleep_towards(&self, deadline: Instant) -> Option<time::Sleep> {
        let from = whole_ticks(self.theirs.elapsed());
        let step = whole_ticks(deadline - self.now()).saturating_sub(self.slack);
        (!step.is_zero()).then(|| time::sleep_until(self.theirs + from + step))
    }

    /// The earliest time at which one of tokio's timers can be due.
    pub fn next_tick(&self) -> Instant {
        self.ours.get() + whole_ticks(self.theirs.elapsed()) + TICK
    }
}

fn whole_ticks(time: Duration) -> Duration {
    Duration::from_millis(time.as_millis() as u64)
}

/// Keeps tokio's paused clock from jumping until the guard is dropped, by running a blocking job.
pub fn hold() -> impl Sized {
    let (guard, dropped) = mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || dropped.recv());
    guard
}

/// tokio does not say whether its clock is paused, so this checks whether it ticks with the OS clock.
fn is_paused() -> bool {
    let (before, real) = (time::Instant::now(), Instant::real_now());
    while Instant::real_now() == real {}
    time::Instant::now() == before
}
