//! The loop's clock, real or virtual.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Duration;

use super::instant::Instant;
use super::virtual_clock::{Step, VirtualClock};
use crate::sys::CycleCounter;
use crate::util::optional::Optional;

pub struct Clock {
    source: Cell<Source>,
    /// Nanoseconds per count of the cycle counter, with `FRACTION_BITS` binary places.
    scale: u64,
    /// The cycle counter and the OS clock, when the latter was last read.
    anchor_count: Cell<u64>,
    anchor_time: Cell<Instant>,
    virtual_clock: VirtualClock,
}

#[derive(Clone, Copy)]
enum Source {
    /// The OS clock, with the CPU's cycle counter to fill in between readings.
    Counted(CycleCounter),
    Os,
    Virtual,
    /// The time at which the virtual clock stopped, plus the OS time since `anchor_time`.
    Resumed,
}

impl Clock {
    pub fn real() -> Clock {
        static CALIBRATED: LazyLock<(Source, u64)> = LazyLock::new(|| {
            let calibrate = |counter| (Source::Counted(counter), measure_scale(counter));
            CycleCounter::steady().map_or((Source::Os, 0), calibrate)
        });
        Clock::new(CALIBRATED.0, CALIBRATED.1)
    }

    pub fn virtual_from(start: Instant) -> Clock {
        Optional::VirtualTime.turn_on();
        Clock { virtual_clock: VirtualClock::starting_at(start), ..Clock::new(Source::Virtual, 0) }
    }

    pub fn seeded(self, seed: u64) -> Clock {
        self.virtual_clock.set_seed(seed);
        self
    }

    fn new(source: Source, scale: u64) -> Clock {
        let now = Instant::real_now();
        let clock = Clock {
            source: Cell::new(source),
            scale,
            anchor_count: Cell::new(0),
            anchor_time: Cell::new(now),
            virtual_clock: VirtualClock::starting_at(now),
        };
        clock.synchronize();
        clock
    }

    /// Makes the clock virtual, at its present time.
    pub fn pause(&self) {
        self.virtual_clock.jump_to(self.now());
        Optional::VirtualTime.turn_on();
        self.source.set(Source::Virtual);
    }

    /// Makes a virtual clock go on at the pace of the OS clock.
    pub fn resume(&self) {
        self.anchor_time.set(Instant::real_now());
        self.source.set(Source::Resumed);
    }

    /// How many nanoseconds a running clock is ahead of the OS clock. It wraps if it is behind.
    pub fn lead(&self) -> u64 {
        let (ours, os) = (self.virtual_clock.now(), self.anchor_time.get());
        match self.source.get() {
            Source::Resumed => ours.as_nanos().wrapping_sub(os.as_nanos()),
            _ => 0,
        }
    }

    /// Moves `time` from the scale of a resumed clock to that of the OS clock.
    pub fn to_os_time(&self, time: Instant) -> Instant {
        match self.source.get() {
            Source::Resumed if time < Instant::NEVER => Instant::real_now() + (time - self.now()),
            _ => time,
        }
    }

    #[inline]
    pub fn as_virtual(&self) -> Option<&VirtualClock> {
        (Optional::VirtualTime.may_be_on() && matches!(self.source.get(), Source::Virtual))
            .then_some(&self.virtual_clock)
    }

    /// The exact time. Deadlines are set and judged by this.
    #[inline]
    pub fn now(&self) -> Instant {
        match self.source.get() {
            Source::Counted(_) | Source::Os => Instant::real_now(),
            Source::Virtual | Source::Resumed => self.now_off_os_scale(),
        }
    }

    #[cold]
    fn now_off_os_scale(&self) -> Instant {
        let stopped_at = self.virtual_clock.now();
        match self.source.get() {
            Source::Resumed => stopped_at + (Instant::real_now() - self.anchor_time.get()),
            _ => stopped_at,
        }
    }

    /// The exact time, for code that may be spinning until it changes. This makes a virtual clock
    /// creep.
    pub fn query(&self) -> Instant {
        self.as_virtual().map_or_else(|| self.now(), VirtualClock::query)
    }

    /// The exact time, which later estimates count from.
    #[inline(never)]
    pub fn synchronize(&self) -> Instant {
        let Source::Counted(counter) = self.source.get() else { return self.now() };
        let now = Instant::real_now();
        self.anchor_time.set(now);
        self.anchor_count.set(counter.read());
        now
    }

    /// An estimate of the time, at a third of the cost. Confirm it with `synchronize` before acting
    /// on a deadline. On virtual time it ends a `step` of work, which may take time.
    #[inline]
    pub fn estimate(&self, step: Step) -> Instant {
        let Source::Counted(counter) = self.source.get() else { return self.uncounted(step) };
        // A counter that went backwards, as after a suspend, reads as a leap forwards. That makes
        // the caller synchronize, where a stalled estimate would hold up every timer.
        let counts = counter.read().wrapping_sub(self.anchor_count.get());
        let nanos = (u128::from(counts) * u128::from(self.scale)) >> FRACTION_BITS;
        self.anchor_time.get().wrapping_plus_nanos(nanos as u64)
    }

    #[inline(never)]
    fn uncounted(&self, step: Step) -> Instant {
        self.as_virtual().map_or_else(|| self.now(), |clock| clock.step(step))
    }

    /// Like `estimate`, but a virtual clock stays as it is. Diagnostics must not move it.
    #[inline]
    pub fn peek(&self) -> Instant {
        if self.as_virtual().is_some() { self.now() } else { self.estimate(Step::WithinTask) }
    }
}

const FRACTION_BITS: u32 = 32;

/// Calibration delays a process's first loop, so it is short. A rough scale is enough, since
/// estimates span little time.
const CALIBRATION_WINDOW: Duration = Duration::from_micros(20);

/// Measures nanoseconds per count. It takes the median of a few windows, since an interrupt can
/// spoil one.
fn measure_scale(counter: CycleCounter) -> u64 {
    let mut scales = [(); 5].map(|()| {
        let (start, first_count) = (Instant::real_now(), counter.read());
        let mut end = start;
        while end < start + CALIBRATION_WINDOW {
            end = Instant::real_now();
        }
        let counts = counter.read().wrapping_sub(first_count).max(1);
        ((u128::from(end.nanos_since(start)) << FRACTION_BITS) / u128::from(counts)) as u64
    });
    scales.sort_unstable();
    scales[scales.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_keep_pace_with_the_os_clock() {
        const SPAN: Duration = Duration::from_millis(2);
        let clock = Clock::real();
        // An interruption can spoil any one try, but a wrong scale spoils them all.
        let is_close = |_| {
            let start = clock.synchronize();
            while clock.now() < start + SPAN {}
            let (estimated, exact) = (clock.peek() - start, clock.now() - start);
            estimated.abs_diff(exact) < exact / 20
        };
        assert!((0..1_000).any(is_close));
    }
}
