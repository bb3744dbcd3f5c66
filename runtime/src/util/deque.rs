//! A queue of small values for the hottest paths. `VecDeque` wraps its index by comparison and does
//! not inline its push, and those cost a sixth of a task switch.

use std::ops::{Index, IndexMut};

pub struct Deque<T> {
    /// Its length is zero or a power of two.
    slots: Vec<T>,
    /// How many values have been popped, and how many pushed. Both counts wrap.
    head: usize,
    tail: usize,
}

impl<T> Default for Deque<T> {
    fn default() -> Self {
        Deque { slots: Vec::new(), head: 0, tail: 0 }
    }
}

impl<T: Copy> Deque<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.len() == self.slots.len()
    }

    #[inline(always)]
    pub fn front(&self) -> Option<T> {
        (!self.is_empty()).then(|| self[0])
    }

    #[inline(always)]
    pub fn back(&self) -> Option<T> {
        (!self.is_empty()).then(|| self[self.len() - 1])
    }

    #[inline(always)]
    pub fn push_back(&mut self, value: T) {
        if self.is_full() {
            self.grow(value);
        }
        let place = self.place(self.tail);
        self.slots[place] = value;
        self.tail = self.tail.wrapping_add(1);
    }

    #[inline(always)]
    pub fn pop_front(&mut self) -> Option<T> {
        let value = self.front()?;
        self.head = self.head.wrapping_add(1);
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        (0..self.len()).map(|index| self[index])
    }

    /// Finds `key` by binary search. The values must be sorted by their keys.
    pub fn search<K: Ord>(&self, key: K, key_of: impl Fn(T) -> K) -> Option<usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if key_of(self[middle]) < key { low = middle + 1 } else { high = middle }
        }
        (low < self.len() && key_of(self[low]) == key).then_some(low)
    }

    pub fn retain(&mut self, keep: impl Fn(T) -> bool) {
        for _ in 0..self.len() {
            if let Some(value) = self.pop_front().filter(|&value| keep(value)) {
                self.push_back(value);
            }
        }
    }

    /// Frees the storage if the queue is empty and its capacity exceeds `spare`.
    pub fn shrink_if_empty(&mut self, spare: usize) {
        if self.is_empty() && self.slots.len() > spare {
            *self = Deque::default();
        }
    }

    #[inline(always)]
    fn place(&self, count: usize) -> usize {
        count & self.slots.len().wrapping_sub(1)
    }

    /// Doubles the storage by copying it, so that every count finds its value under the wider mask.
    #[cold]
    fn grow(&mut self, filler: T) {
        match self.slots.is_empty() {
            true => self.slots = vec![filler; 4],
            false => self.slots.extend_from_within(..),
        }
    }
}

impl<T: Copy> Index<usize> for Deque<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.slots[self.place(self.head.wrapping_add(index))]
    }
}

impl<T: Copy> IndexMut<usize> for Deque<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        let place = self.place(self.head.wrapping_add(index));
        &mut self.slots[place]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_its_order_through_growth_and_wrapping() {
        let mut deque = Deque { slots: Vec::new(), head: usize::MAX - 9, tail: usize::MAX - 9 };
        for value in 0..300 {
            deque.push_back(value);
            if value % 3 == 2 {
                assert_eq!(deque.pop_front(), Some(value / 3));
            }
        }
        deque.retain(|value| value % 2 == 0);
        assert!(deque.iter().eq((100..300).step_by(2)));
        assert_eq!(
            [110, 111, 300].map(|key| deque.search(key, |value| value)),
            [Some(5), None, None]
        );
    }
}
