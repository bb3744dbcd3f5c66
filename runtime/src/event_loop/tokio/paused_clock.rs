//! Keeping tokio's paused clock in step with the loop's virtual one.

use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::Builder;
use tokio::time;

use crate::util::instant::Instant;

/// Every method needs tokio to be entered.
pub struct PausedClock {
    ours: Instant,
    theirs: time::Instant,
}

impl PausedClock {
    pub fn configure(builder: &mut Builder) {
        builder.start_paused(true);
    }

    pub fn new(now: Instant) -> PausedClock {
        PausedClock { ours: now, theirs: time::Instant::now() }
    }

    /// tokio's time, on our scale.
    pub fn now(&self) -> Instant {
        self.ours + self.theirs.elapsed()
    }

    pub fn advance_to(&self, now: Instant) {
        if now > self.now() {
            // Its first poll moves the clock, and the rest is only a yield.
            let advance = pin!(time::advance(now - self.now()));
            let _ = advance.poll(&mut Context::from_waker(Waker::noop()));
        }
    }

    /// A timer for the last of tokio's ticks that is not after `deadline`, unless that has come.
    pub fn sleep_towards(&self, deadline: Instant) -> Option<time::Sleep> {
        let tick = Duration::from_millis((deadline - self.ours).as_millis() as u64);
        (self.ours + tick > self.now()).then(|| time::sleep_until(self.theirs + tick))
    }

    /// tokio's clock does not jump while one of its blocking jobs runs, as this one does until the
    /// guard is dropped.
    pub fn hold(&self) -> impl Sized + use<> {
        let (guard, dropped) = mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || dropped.recv());
        guard
    }
}
