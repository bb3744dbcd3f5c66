//! Frames, and the continuous events that wait for them.

use std::mem::take;

use super::state::{Entry, IDLE, INPUT, Kind, Model};
use crate::program::FRAME_INTERVAL;

impl Model {
    pub fn is_frame_due(&self) -> bool {
        self.next_frame.is_some_and(|tick| tick <= self.now)
            && (self.now >= self.tasks_own_until || !self.has_task_up_to(IDLE - 1))
    }

    pub fn render_if_due(&mut self) {
        let Some(due) = self.next_frame.filter(|_| self.is_frame_due()) else { return };
        if self.has_task_up_to(INPUT) && self.now < due.max(self.tasks_own_until) + FRAME_INTERVAL {
            return;
        }
        let began = self.now;
        if !self.queued.iter().any(|entry| matches!(entry, Entry::Dispatch(_))) {
            let events = take(&mut self.continuous_events);
            self.dispatch(events);
            self.checkpoint();
        }
        for id in self.ids_of(Kind::Frame) {
            if self.pending.contains_key(&id) {
                let _ = self.perform(id);
                self.checkpoint();
            }
        }
        self.tasks_own_until = self.now + FRAME_INTERVAL / 4;
        self.has_had_input = !self.continuous_events.is_empty();
        self.next_frame = self.wants_frame().then_some(tick_after(began));
    }

    pub fn wants_frame(&self) -> bool {
        !self.hidden && (self.has_had_input || !self.ids_of(Kind::Frame).is_empty())
    }

    pub fn plan_frame(&mut self) {
        let planned = self.next_frame.unwrap_or(tick_after(self.now));
        self.next_frame = self.wants_frame().then_some(planned);
    }

    /// Gives the continuous events a task, since something must not overtake them.
    pub fn flush_continuous_events(&mut self) {
        if !self.continuous_events.is_empty() {
            self.queued.push(Entry::Dispatch(take(&mut self.continuous_events)));
        }
    }
}

fn tick_after(time: u64) -> u64 {
    (time / FRAME_INTERVAL + 1) * FRAME_INTERVAL
}
