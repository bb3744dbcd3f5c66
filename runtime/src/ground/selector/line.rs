//! A line of waiters that is served as tasks are: by priority, then age, with the starvation guard.

use std::collections::BTreeMap;
use std::time::Duration;

use super::level::{Level, Levels, Precedence, Reach};
use super::starvation::StarvationGuard;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;

/// Each waiter has a ticket: the lower, the older.
pub struct Line<T> {
    waiting: BTreeMap<(Level, u64), T>,
    guard: StarvationGuard,
}

fn level_of(priority: Priority) -> Level {
    Level::new(priority, Precedence::Ordinary)
}

impl<T> Line<T> {
    pub fn new(starvation_limit: Option<Duration>) -> Self {
        Line { waiting: BTreeMap::new(), guard: StarvationGuard::new(starvation_limit) }
    }

    pub fn set_starvation_limit(&mut self, limit: Option<Duration>) {
        self.guard.set_limit(limit);
    }

    pub fn insert(&mut self, priority: Priority, ticket: u64, waiter: T) {
        self.waiting.insert((level_of(priority), ticket), waiter);
    }

    pub fn remove(&mut self, priority: Priority, ticket: u64) -> Option<T> {
        let level = level_of(priority);
        let waiter = self.waiting.remove(&(level, ticket));
        if self.first_at(level).is_none() {
            self.guard.forget(level);
        }
        waiter
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whose turn it is. The caller must then remove that waiter.
    pub fn choose(&mut self, now: Instant) -> Option<&T> {
        let mut levels = Levels::default();
        let occupied = Priority::ALL.map(level_of).into_iter();
        occupied
            .filter(|&level| self.first_at(level).is_some())
            .for_each(|level| levels.insert(level));
        let level =
            self.guard.choose(levels.highest()?, levels.without_highest(), Reach::Everything, now);
        self.first_at(level)
    }

    fn first_at(&self, level: Level) -> Option<&T> {
        self.waiting.range((level, 0)..=(level, u64::MAX)).next().map(|(_, waiter)| waiter)
    }
}
