//! A first-in, first-out queue of task numbers, which any task can leave.

use std::num::NonZeroU32;

use super::age::Age;
use crate::util::deque::Deque;

/// Finds a task in its queue again. Positions count up in twos from one, and wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(NonZeroU32);

/// Marks the entry of a task that has been removed.
const GAP: u32 = u32::MAX;

const SPARE_ROOM: usize = 64;

#[derive(Clone, Copy)]
struct Entry {
    age: Age,
    task: u32,
    position: u32,
}

/// The front entry is never a gap, and at most half of all entries are.
#[derive(Default)]
pub struct Fifo {
    entries: Deque<Entry>,
    gaps: usize,
    next_position: u32,
}

impl Fifo {
    pub fn len(&self) -> usize {
        self.entries.len() - self.gaps
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline(always)]
    pub fn front(&self) -> Option<(Age, u32)> {
        self.entries.front().map(|entry| (entry.age, entry.task))
    }

    #[inline(always)]
    pub fn push_back(&mut self, task: u32, age: Age) -> Position {
        let position = NonZeroU32::MIN | self.next_position;
        self.next_position = self.next_position.wrapping_add(2);
        self.entries.push_back(Entry { age, task, position: position.get() });
        Position(position)
    }

    #[inline(always)]
    pub fn pop_front(&mut self) -> Option<(Age, u32)> {
        let Entry { age, task, .. } = self.entries.pop_front()?;
        if self.gaps > 0 {
            self.close_gaps();
        }
        Some((age, task))
    }

    /// Returns the age that the task had.
    pub fn remove(&mut self, task: u32, Position(position): Position) -> Option<Age> {
        let first = self.entries.front()?.position;
        let distance = |position: u32| position.wrapping_sub(first);
        let found = self.entries.search(distance(position.get()), |entry| distance(entry.position));
        // Positions are out of order only behind a task that has waited through two billion others.
        let index = (found.filter(|&index| self.entries[index].task == task))
            .or_else(|| self.entries.iter().position(|entry| entry.task == task))?;
        let age = self.entries[index].age;
        self.entries[index].task = GAP;
        self.gaps += 1;
        self.close_gaps();
        Some(age)
    }

    pub fn shrink_if_empty(&mut self) {
        self.entries.shrink_if_empty(SPARE_ROOM);
    }

    #[cold]
    fn close_gaps(&mut self) {
        while self.entries.front().is_some_and(|entry| entry.task == GAP) {
            self.entries.pop_front();
            self.gaps -= 1;
        }
        if self.gaps > self.entries.len() / 2 {
            self.entries.retain(|entry| entry.task != GAP);
            self.gaps = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_that_come_and_go_behind_a_stuck_one_leave_nothing() {
        let mut fifo = Fifo { next_position: u32::MAX - 99, ..Fifo::default() };
        fifo.push_back(0, Age(0));
        for task in 1..1_000 {
            let position = fifo.push_back(task, Age(task.into()));
            assert_eq!(fifo.remove(task, position), Some(Age(task.into())));
            assert!(fifo.len() == 1 && fifo.entries.len() <= 2);
        }
    }

    #[test]
    fn gaps_are_closed_once_they_outnumber_the_tasks_and_no_sooner() {
        let mut fifo = Fifo::default();
        let positions = [0, 1, 2, 3, 4, 5].map(|task| fifo.push_back(task, Age(task.into())));
        let gaps = [1, 2, 3, 4].map(|task| {
            fifo.remove(task, positions[task as usize]);
            fifo.gaps
        });
        assert_eq!(gaps, [1, 2, 3, 0]);
    }

    #[test]
    fn a_task_is_found_even_once_positions_have_gone_all_the_way_round() {
        let mut fifo = Fifo::default();
        let positions = [0, 1, 2].map(|task| {
            fifo.next_position = 0;
            fifo.push_back(task, Age(task.into()))
        });
        assert_eq!(
            [1, 0, 2].map(|task| fifo.remove(task, positions[0])),
            [1, 0, 2].map(|n| Some(Age(n)))
        );
    }
}
