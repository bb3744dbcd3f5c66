//! The clock for tests.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::instant::Instant;
use super::seed::Seed;

/// A clock that moves only when it is advanced, when a seed says so, or under code that goes on for
/// so long that it may be waiting for time to pass.
pub struct VirtualClock {
    now: Cell<Instant>,
    /// Code that asks for the time again and again is probably spinning until it changes.
    queries: Creep,
    /// Work that yields again and again is probably making progress, so the clock creeps slowly under it.
    steps: Creep,
    /// A zero interval is a wait for time to pass, though it yields.
    ticks: Creep,
    seed: RefCell<Option<Seed>>,
}

/// A point at which work has taken time.
#[derive(Clone, Copy)]
pub enum Step {
    WithinTask,
    EndOfTask,
}

/// Time that passes by itself, once something has happened very often since the last jump.
#[derive(Default)]
struct Creep {
    count: Cell<u64>,
    nanos: Cell<u64>,
}

const FREE_COUNT: u64 = 100_000;

/// This limit leaves room for later deadlines, so that timers still work after
/// `advance(Duration::MAX)`.
const LONGEST_ADVANCE: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

impl Creep {
    /// Each step is `least` nanoseconds, or the distance so far over `divisor` if that is more. So
    /// distant deadlines come too.
    fn next(&self, least: u64, divisor: u64) -> u64 {
        self.count.update(|count| count + 1);
        if self.count.get() <= FREE_COUNT {
            return 0;
        }
        let step = (self.nanos.get() / divisor).clamp(least, 1_000_000);
        self.nanos.update(|nanos| nanos.saturating_add(step));
        step
    }

    fn reset(&self) {
        self.count.set(0);
        self.nanos.set(0);
    }
}

impl VirtualClock {
    pub fn starting_at(start: Instant) -> VirtualClock {
        let (queries, steps, ticks, seed) = Default::default();
        VirtualClock { now: Cell::new(start), queries, steps, ticks, seed }
    }

    #[inline]
    pub fn now(&self) -> Instant {
        self.now.get()
    }

    pub fn set_seed(&self, seed: u64) {
        self.seed.replace(Some(Seed::new(seed)));
    }

    pub fn is_seeded(&self) -> bool {
        self.seed.borrow().is_some()
    }

    /// How long the seed has the next job take, if there is a seed.
    pub fn job_time(&self) -> Option<Duration> {
        self.seed.borrow_mut().as_mut().map(Seed::job)
    }

    pub fn advance(&self, by: Duration) {
        self.jump_to(self.now() + by.min(LONGEST_ADVANCE));
    }

    pub fn jump_to(&self, instant: Instant) {
        let instant = instant.min(Instant::NEVER - Duration::from_nanos(1));
        if instant > self.now() {
            if let Some(seed) = &mut *self.seed.borrow_mut() {
                seed.refill(instant - self.now());
            }
            self.now.set(instant);
            self.queries.reset();
            self.steps.reset();
            self.ticks.reset();
        }
    }

    /// Counts a reading of the time by code that may be spinning on it.
    #[cold]
    pub fn query(&self) -> Instant {
        self.creep(&self.queries)
    }

    /// Counts a tick of an interval whose period is zero.
    pub fn tick(&self) -> Instant {
        self.creep(&self.ticks)
    }

    fn creep(&self, creep: &Creep) -> Instant {
        self.now.update(|now| now.plus_nanos(creep.next(1_000, 1 << 10)));
        self.now()
    }

    /// Ends a step of work. Once the clock creeps, a step takes about as long as a real one, for the
    /// first second or so.
    #[cold]
    pub fn step(&self, step: Step) -> Instant {
        // Work that reads the time as it goes is not spinning on it.
        self.queries.reset();
        let (crept, varied): (_, fn(&mut Seed) -> Duration) = match step {
            Step::WithinTask => (self.steps.next(100, 10 << 20), Seed::step),
            Step::EndOfTask => (self.steps.next(1_000, 1 << 20), Seed::last_step),
        };
        let varied = self.seed.borrow_mut().as_mut().map_or(Duration::ZERO, varied);
        self.now.update(|now| now.plus_nanos(crept) + varied);
        self.now()
    }
}
