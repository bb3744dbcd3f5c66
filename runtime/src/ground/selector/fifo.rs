//! A first-in, first-out queue of task numbers, which any task can leave.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use super::Age;

/// Finds a task in its queue again. Places count up in twos from one, and wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(NonZeroU32);

/// Stands for a task that has left.
const GAP: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry {
    age: Age,
    task: u32,
    place: u32,
}

/// The front entry is never a gap, and at most half of all entries are.
#[derive(Default)]
pub struct Fifo {
    entries: VecDeque<Entry>,
    gaps: usize,
    next_place: u32,
}

impl Fifo {
    pub fn len(&self) -> usize {
        self.entries.len() - self.gaps
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn front(&self) -> Option<(Age, u32)> {
        self.entries.front().map(|entry| (entry.age, entry.task))
    }

    #[inline(always)]
    pub fn push_back(&mut self, task: u32, age: Age) -> Place {
        let place = NonZeroU32::MIN | self.next_place;
        self.next_place = self.next_place.wrapping_add(2);
        self.entries.push_back(Entry { age, task, place: place.get() });
        Place(place)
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
    pub fn remove(&mut self, task: u32, Place(place): Place) -> Option<Age> {
        let first = self.entries.front()?.place;
        let distance = |place: u32| place.wrapping_sub(first);
        let found =
            self.entries.binary_search_by_key(&distance(place.get()), |e| distance(e.place));
        // Places are out of order only behind a task that has waited through two billion others.
        let position = (found.ok().filter(|&position| self.entries[position].task == task))
            .or_else(|| self.entries.iter().position(|entry| entry.task == task))?;
        let age = self.entries[position].age;
        self.entries[position].task = GAP;
        self.gaps += 1;
        self.close_gaps();
        Some(age)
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
        let mut fifo = Fifo { next_place: u32::MAX - 99, ..Fifo::default() };
        fifo.push_back(0, Age(0));
        for task in 1..1_000 {
            let place = fifo.push_back(task, Age(task.into()));
            assert_eq!(fifo.remove(task, place), Some(Age(task.into())));
            assert!(fifo.len() == 1 && fifo.entries.len() <= 2);
        }
    }

    #[test]
    fn gaps_are_closed_once_they_outnumber_the_tasks_and_no_sooner() {
        let mut fifo = Fifo::default();
        let places = [0, 1, 2, 3, 4, 5].map(|task| fifo.push_back(task, Age(task.into())));
        let gaps = [1, 2, 3, 4].map(|task| {
            fifo.remove(task, places[task as usize]);
            fifo.gaps
        });
        assert_eq!(gaps, [1, 2, 3, 0]);
    }

    #[test]
    fn a_task_is_found_even_once_places_have_gone_all_the_way_round() {
        let mut fifo = Fifo::default();
        let places = [0, 1, 2].map(|task| {
            fifo.next_place = 0;
            fifo.push_back(task, Age(task.into()))
        });
        assert_eq!(
            [1, 0, 2].map(|task| fifo.remove(task, places[0])),
            [1, 0, 2].map(|n| Some(Age(n)))
        );
    }
}
