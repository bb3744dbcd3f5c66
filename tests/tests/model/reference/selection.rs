//! Which task is next.

use super::state::{CONTROL, DEFAULT, Entry, IDLE, INPUT, Kind, Level, Model, Source};
use crate::program::MILLISECOND;

const PIECE: i64 = 100_000;
const LEAST_CHARGE: i64 = 100;

impl Model {
    /// `None` while it cannot run as a task.
    pub fn level(&self, entry: &Entry) -> Option<Level> {
        let work = match entry {
            Entry::Task(id) | Entry::Postponed(id) => &self.pending[id],
            Entry::IdleCallback(_) => return None,
            Entry::Dispatch(_) | Entry::VisibilityChange => return Some(INPUT),
        };
        match (work.kind, work.source) {
            (Kind::Aborted, _) => Some(CONTROL),
            (Kind::IdleCallback, _) | (_, Source::Caller) => Some(DEFAULT),
            (_, Source::Queue(queue)) => (!self.paused[queue]).then_some(self.queue_levels[queue]),
            (_, Source::Fixed(level)) => Some(level),
        }
    }

    pub fn runnable_levels(&self) -> Vec<Level> {
        let has_task = |&level: &Level| self.queued.iter().any(|t| self.level(t) == Some(level));
        (CONTROL..=IDLE).filter(has_task).collect()
    }

    pub fn has_task_up_to(&self, lowest: Level) -> bool {
        self.runnable_levels().first().is_some_and(|&top| top <= lowest)
    }

    pub fn run_task(&mut self, lowest: Level) {
        if !self.has_task_up_to(lowest) {
            return;
        }
        let (top, started) = (self.runnable_levels()[0], self.now);
        let level = self.choose_level(lowest > INPUT);
        let oldest = self.queued.iter().position(|task| self.level(task) == Some(level)).unwrap();
        match self.queued.remove(oldest) {
            Entry::Task(id) | Entry::Postponed(id) => _ = self.perform(id),
            Entry::Dispatch(events) => self.dispatch(events),
            Entry::VisibilityChange | Entry::IdleCallback(_) => {}
        }
        self.end_task();
        if let Some((credit, _)) = self.starved.get_mut(&level).filter(|_| level != top) {
            *credit -= ((self.now - started) as i64).max(LEAST_CHARGE);
        }
    }

    pub fn end_task(&mut self) {
        self.checkpoint();
        self.now = self.now.max(self.task_ends.pop_front().unwrap_or_default());
    }

    /// Gives each starved level 5% of the time since the last choice. Returns one that may spend it.
    fn funded_level(&mut self, top: Level, waiting: &[Level]) -> Option<Level> {
        let elapsed =
            (self.now - std::mem::replace(&mut self.chosen_at, self.now)).min(100 * MILLISECOND);
        self.starved.retain(|&level, _| level > top);
        let mut funded = None;
        for (level, (credit, is_spending)) in &mut self.starved {
            *credit += elapsed as i64 / 20;
            if !waiting.contains(level) {
                *credit = PIECE.min(*credit);
                continue;
            }
            *is_spending = *credit >= if *is_spending { 1 } else { PIECE };
            if top <= INPUT {
                *credit = (*credit).min(MILLISECOND as i64);
            } else if *is_spending {
                funded = funded.or(Some(*level));
            }
        }
        funded
    }

    fn choose_level(&mut self, may_rescue: bool) -> Level {
        let mut waiting = self.runnable_levels();
        let top = waiting.remove(0);
        waiting.retain(|&level| level != IDLE);
        if let Some(level) = self.funded_level(top, &waiting) {
            self.passed_since.remove(&level);
            return level;
        }
        self.passed_since.retain(|level, _| waiting.contains(level));
        if self.passed_since.is_empty() || top > INPUT {
            self.input_on_top_since = None;
        }
        if top == INPUT {
            self.input_on_top_since.get_or_insert(self.now);
        }
        let longest = self.passed_since.iter().map(|(&level, &since)| (since, level)).min();
        if let Some(((since, level), limit)) = longest.zip(self.starvation_limit)
            && may_rescue
            && top != CONTROL
            && self.now - since.max(self.input_on_top_since.unwrap_or(0)) >= limit
        {
            self.passed_since.remove(&level);
            let credit = self.starved.get(&level).map_or(0, |&(credit, _)| credit);
            self.starved.insert(level, (credit.max(PIECE), true));
            return level;
        }
        for level in waiting {
            self.passed_since.entry(level).or_insert(self.now);
        }
        top
    }

    fn fires_at(&self, due: u64) -> u64 {
        if self.hidden { due.next_multiple_of(1_000 * MILLISECOND) } else { due }
    }

    /// Of the next timer or frame.
    pub fn next_deadline(&self) -> Option<u64> {
        let timers = self.pending.values().filter_map(|work| Some(self.fires_at(work.due?)));
        timers.chain(self.next_frame).min()
    }

    pub fn take_in_timers(&mut self) {
        let timers = self.pending.iter().filter_map(|(&id, work)| Some((work.due?, id)));
        let mut ripe: Vec<_> = timers.filter(|&(due, _)| self.fires_at(due) <= self.now).collect();
        ripe.sort_unstable();
        for (_, id) in ripe {
            self.work(id).due = None;
            self.queued.push(Entry::Task(id));
        }
    }
}
