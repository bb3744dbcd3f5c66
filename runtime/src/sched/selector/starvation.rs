//! The starvation guard, which finds the level that has been passed over for too long.

use std::time::Duration;

use super::level::{Level, Levels, PriorityMask};
use crate::sched::priority::Priority;
use crate::util::instant::{Instant, saturating_nanos};

/// For how many nanoseconds a level may be passed over.
#[derive(Clone, Copy, Debug)]
pub struct StarvationLimit(u64);

impl StarvationLimit {
    pub const DEFAULT: StarvationLimit = StarvationLimit(100_000_000);

    /// With `None`, priorities are strict.
    pub fn new(limit: Option<Duration>) -> StarvationLimit {
        StarvationLimit(limit.map_or(u64::MAX, saturating_nanos))
    }

    pub fn is_reached(self, since: Instant, now: Instant) -> bool {
        now.nanos_since(since) >= self.0
    }
}

pub struct StarvationGuard {
    pub limit: StarvationLimit,
    /// The levels that are being passed over, and since when.
    passed: Levels,
    passed_since: [Instant; Level::COUNT],
    /// Since when the top level has been `Input` or `Control` without a break.
    input_since: Option<Instant>,
}

impl StarvationGuard {
    pub fn new(limit: StarvationLimit) -> Self {
        StarvationGuard {
            limit,
            passed: Levels::default(),
            passed_since: [Instant::ZERO; Level::COUNT],
            input_since: None,
        }
    }

    pub fn passed(&self) -> Levels {
        self.passed
    }

    /// Restarts the starvation clock of a level that has run out of tasks.
    #[inline]
    pub fn forget(&mut self, level: Level) {
        self.passed.remove(level);
    }

    /// The level to serve, where `waiting` are those below `top` that have work.
    pub fn choose(
        &mut self,
        top: Level,
        waiting: Levels,
        mask: PriorityMask,
        now: Instant,
    ) -> Level {
        let waiting = waiting.within(Levels::above(Priority::Idle));
        self.passed = self.passed.within(waiting);
        if self.passed.is_empty() {
            self.input_since = None;
        }
        match top.priority() {
            Priority::Control => {}
            Priority::Input => self.input_since = self.input_since.or(Some(now)),
            _ => self.input_since = None,
        }
        let may_serve_starved = mask != PriorityMask::Urgent && top.priority() != Priority::Control;
        if may_serve_starved && let Some(starved) = self.starved(now) {
            // Serving a starved level starts no other level's clock, or slow starved levels could
            // take turns for ever.
            self.passed.remove(starved);
            return starved;
        }
        for level in waiting.except(self.passed).iter() {
            self.passed.insert(level);
            self.passed_since[level.index()] = now;
        }
        top
    }

    /// The level that has waited longest, if that is long enough. To go ahead of input, only the
    /// time spent behind input counts.
    fn starved(&self, now: Instant) -> Option<Level> {
        let level = self.passed.iter().min_by_key(|level| self.passed_since[level.index()])?;
        let since = self.passed_since[level.index()].max(self.input_since.unwrap_or(Instant::ZERO));
        self.limit.is_reached(since, now).then_some(level)
    }
}
