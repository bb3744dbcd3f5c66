//! The loop's clock, real or virtual.

use std::cell::Cell;
use std::time::Duration;

use super::instant::Instant;

pub enum Clock {
    Real(RealClock),
    Virtual(VirtualClock),
}

impl Clock {
    pub fn real() -> Clock {
        Clock::Real(RealClock::new())
    }

    pub fn new_virtual() -> Clock {
        Clock::Virtual(VirtualClock::starting_at(Instant::real_now()))
    }

    #[inline]
    pub fn as_virtual(&self) -> Option<&VirtualClock> {
        match self {
            Clock::Real(_) => None,
            Clock::Virtual(clock) => Some(clock),
        }
    }

    /// The exact time. Deadlines are set and judged by this.
    #[inline]
    pub fn now(&self) -> Instant {
        match self {
            Clock::Real(_) => Instant::real_now(),
            Clock::Virtual(clock) => clock.now.get(),
        }
    }

    /// The exact time, for code that may be spinning until it changes.
    pub fn query(&self) -> Instant {
        match self {
            Clock::Real(_) => Instant::real_now(),
            Clock::Virtual(clock) => clock.query(),
        }
    }

    /// The exact time, which later estimates count from.
    #[inline(never)]
    pub fn synchronize(&self) -> Instant {
        match self {
            Clock::Real(clock) => clock.synchronize(),
            Clock::Virtual(clock) => clock.now.get(),
        }
    }

    /// The time at a third of the cost. Anything that matters is confirmed by `synchronize`.
    #[inline]
    pub fn estimate(&self) -> Instant {
        match self {
            Clock::Real(clock) => clock.estimate(),
            Clock::Virtual(clock) => clock.query(),
        }
    }
}

/// The OS clock, with the CPU's cycle counter to fill in between readings.
pub struct RealClock {
    counter: quanta::Clock,
    /// Nanoseconds a count, with `FRACTION_BITS` binary places.
    scale: u64,
    anchor_count: Cell<u64>,
    anchor_time: Cell<Instant>,
}

const FRACTION_BITS: u32 = 32;

impl RealClock {
    fn new() -> RealClock {
        let counter = quanta::Clock::new();
        RealClock {
            scale: counter.delta_as_nanos(0, 1 << FRACTION_BITS),
            anchor_count: Cell::new(counter.raw()),
            anchor_time: Cell::new(Instant::real_now()),
            counter,
        }
    }

    fn synchronize(&self) -> Instant {
        let now = Instant::real_now();
        self.anchor_time.set(now);
        self.anchor_count.set(self.counter.raw());
        now
    }

    #[inline]
    fn estimate(&self) -> Instant {
        // A counter that went backwards, as after a suspend, reads as a leap forwards. That makes
        // the caller synchronize, where a stalled estimate would hold up every timer.
        let counts = self.counter.raw().wrapping_sub(self.anchor_count.get());
        let nanos = (u128::from(counts) * u128::from(self.scale)) >> FRACTION_BITS;
        self.anchor_time.get().wrapping_plus_nanos(nanos as u64)
    }
}

/// A clock that moves only when told to, or when someone is evidently spinning on it.
pub struct VirtualClock {
    now: Cell<Instant>,
    /// Where the last jump landed, and how often the clock has been asked since.
    landed_at: Cell<Instant>,
    queries: Cell<u32>,
}

const QUERIES_BEFORE_CREEP: u32 = 100_000;
const LEAST_CREEP_NANOS: u64 = 1_000;
const MOST_CREEP_NANOS: u64 = 1_000_000;

/// Keeps room on the scale for timers to work after `advance(Duration::MAX)`.
const LONGEST_ADVANCE: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

impl VirtualClock {
    fn starting_at(start: Instant) -> VirtualClock {
        VirtualClock { now: Cell::new(start), landed_at: Cell::new(start), queries: Cell::new(0) }
    }

    pub fn advance(&self, by: Duration) {
        self.jump_to(self.now.get() + by.min(LONGEST_ADVANCE));
    }

    pub fn jump_to(&self, instant: Instant) {
        let instant = instant.min(Instant::NEVER - Duration::from_nanos(1));
        if instant > self.now.get() {
            self.now.set(instant);
            self.landed_at.set(instant);
            self.queries.set(0);
        }
    }

    #[cold]
    fn query(&self) -> Instant {
        if self.queries.get() < QUERIES_BEFORE_CREEP {
            self.queries.set(self.queries.get() + 1);
        } else {
            // The step grows with the distance crept, so near and far deadlines both come soon.
            let crept = self.now.get().nanos_since(self.landed_at.get());
            let step = (crept / 1024).clamp(LEAST_CREEP_NANOS, MOST_CREEP_NANOS);
            self.now.set(self.now.get().plus_nanos(step));
        }
        self.now.get()
    }
}
