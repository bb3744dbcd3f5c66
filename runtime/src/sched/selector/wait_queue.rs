//! A queue of waiters that is served as tasks are: by priority, then age, with the starvation guard.

use super::level::{Level, Levels, Precedence, PriorityMask};
use super::starvation::{StarvationGuard, StarvationLimit};
use crate::sched::priority::Priority;
use crate::util::instant::Instant;
use crate::util::mostly_sorted::MostlySorted;

/// An empty queue keeps room for this many waiters.
const SPARE_ROOM: usize = 16;

/// Each waiter has a serial number, which is lower for older waiters.
pub struct WaitQueue<T> {
    waiting: [MostlySorted<u64, T>; Priority::COUNT],
    occupied: Levels,
    guard: StarvationGuard,
}

fn level_of(priority: Priority) -> Level {
    Level::new(priority, Precedence::Ordinary)
}

impl<T: Copy> WaitQueue<T> {
    pub fn new(starvation_limit: StarvationLimit) -> Self {
        WaitQueue {
            waiting: Default::default(),
            occupied: Levels::default(),
            guard: StarvationGuard::new(starvation_limit),
        }
    }

    pub fn set_starvation_limit(&mut self, limit: StarvationLimit) {
        self.guard.limit = limit;
    }

    pub fn starvation_limit(&self) -> StarvationLimit {
        self.guard.limit
    }

    #[inline(always)]
    pub fn insert(&mut self, priority: Priority, serial: u64, waiter: T) {
        self.waiting[priority.rank()].insert(serial, waiter);
        self.occupied.insert(level_of(priority));
    }

    #[inline(always)]
    pub fn remove(&mut self, priority: Priority, serial: u64) -> Option<T> {
        let waiting = &mut self.waiting[priority.rank()];
        let waiter = waiting.remove(serial);
        if waiting.is_empty() {
            waiting.shrink_if_empty(SPARE_ROOM);
            self.occupied.remove(level_of(priority));
            self.guard.forget(level_of(priority));
        }
        waiter
    }

    pub fn is_empty(&self) -> bool {
        self.occupied.is_empty()
    }

    pub fn len(&self) -> usize {
        self.occupied.iter().map(|level| self.len_at(level.priority())).sum()
    }

    pub fn len_at(&self, priority: Priority) -> usize {
        self.waiting[priority.rank()].len()
    }

    /// The waiters of one priority, oldest first.
    pub fn at(&self, priority: Priority) -> impl Iterator<Item = T> {
        self.waiting[priority.rank()].iter().map(|(_, waiter)| waiter)
    }

    #[inline]
    pub fn top_priority(&self) -> Option<Priority> {
        self.occupied.highest().map(Level::priority)
    }

    /// The waiter to serve next, which the caller must then remove. `now` is called only if
    /// priorities compete.
    pub fn choose(&mut self, now: impl FnOnce() -> Instant) -> Option<T> {
        self.choose_among(self.occupied, now)
    }

    /// The same, among the waiters that outrank `bar`.
    pub fn choose_above(&mut self, bar: Priority, now: impl FnOnce() -> Instant) -> Option<T> {
        self.choose_among(self.occupied.within(Levels::above(bar)), now)
    }

    #[inline(always)]
    fn choose_among(&mut self, levels: Levels, now: impl FnOnce() -> Instant) -> Option<T> {
        let (top, below) = (levels.highest()?, levels.without_highest());
        let now = if below.is_empty() { Instant::ZERO } else { now() };
        let level = self.guard.choose(top, below, PriorityMask::Everything, now);
        self.waiting[level.priority().rank()].first().map(|(_, waiter)| waiter)
    }
}
