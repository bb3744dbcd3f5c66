//! What other threads leave for a loop that is never refused, unlike a post.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;

use super::inbox::Command;
use crate::core::tasks::cell::CellRef;
use crate::core::tasks::{Stamp, WakerId};

/// The waker of a `JoinHandle` that was polled on another thread.
pub type Join = (CellRef, Waker);

#[derive(Default)]
pub struct Mailbox {
    pub wakes: Wakes,
    /// The key is the task's address, so that polling a handle twice adds nothing.
    pub joins: BTreeMap<usize, Join>,
    pub commands: Vec<Command>,
}

/// A task that was woken from another thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Woken {
    Task(WakerId),
    /// Wakers of several users of this slot were woken, and any of them may be the current one.
    Slot(u32),
}

/// Woken tasks in order, each once. The loop makes room ahead of time, so adding never allocates.
#[derive(Default)]
pub struct Wakes {
    order: VecDeque<u32>,
    /// For each slot: `NONE`, `SEVERAL`, or the stamp that was woken plus one.
    stamps: Vec<u32>,
}

/// Zeroed memory costs nothing until it is touched.
const NONE: u32 = 0;
const SEVERAL: u32 = u32::MAX;

impl Wakes {
    pub fn reserve(&mut self, slots: usize) {
        let mut grown = Wakes { order: VecDeque::with_capacity(slots), stamps: vec![NONE; slots] };
        for &index in &self.order {
            grown.order.push_back(index);
            grown.stamps[index as usize] = self.stamps[index as usize];
        }
        *self = grown;
    }

    pub fn push(&mut self, task: WakerId) {
        // Only a waker of an earlier loop can be out of range.
        let Some(noted) = self.stamps.get_mut(task.index() as usize) else { return };
        let stamp = u32::from(task.stamp().0) + 1;
        if *noted == NONE {
            self.order.push_back(task.index());
        }
        *noted = if *noted == NONE || *noted == stamp { stamp } else { SEVERAL };
    }

    pub fn pop(&mut self) -> Option<Woken> {
        let index = self.order.pop_front()?;
        Some(match std::mem::replace(&mut self.stamps[index as usize], NONE) {
            SEVERAL => Woken::Slot(index),
            stamp => Woken::Task(WakerId::new(index, Stamp((stamp - 1) as u16))),
        })
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }
}
