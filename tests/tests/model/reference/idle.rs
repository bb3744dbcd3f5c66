//! Idle tasks, idle callbacks and their periods.

use super::state::{Entry, IDLE, IdlePeriod, Kind, Model};
use crate::program::MILLISECOND;

const LONGEST_PERIOD: u64 = 50 * MILLISECOND;

impl Model {
    /// Returns whether there was any.
    pub fn run_idle_work(&mut self) -> bool {
        self.idle_period.take_if(|period| self.now >= period.deadline);
        if self.idle_period.is_none() && !self.ids_of(Kind::IdleCallback).is_empty() {
            let limit = self.now + LONGEST_PERIOD;
            self.idle_period = Some(IdlePeriod { fence: self.made, limit, deadline: limit });
        }
        self.update_idle_deadline();
        let may_run = |entry: &&Entry| match (entry, self.idle_period) {
            (Entry::IdleCallback(id), Some(period)) => {
                *id < period.fence && self.now < period.deadline
            }
            _ => self.level(entry) == Some(IDLE),
        };
        match self.queued.iter().find(may_run) {
            Some(&Entry::IdleCallback(id)) => {
                self.work(id).due = None;
                self.update_idle_deadline();
                let _ = self.perform(id);
                self.end_task();
            }
            Some(_) => self.run_task(IDLE),
            None => return false,
        }
        true
    }

    fn update_idle_deadline(&mut self) {
        let next = self.next_deadline().unwrap_or(u64::MAX);
        self.idle_period.iter_mut().for_each(|period| period.deadline = period.limit.min(next));
    }

    pub fn next_idle_chance(&self) -> Option<u64> {
        let oldest = *self.ids_of(Kind::IdleCallback).first()?;
        Some(
            self.idle_period
                .filter(|period| oldest >= period.fence)
                .map_or(0, |period| period.deadline),
        )
    }
}
