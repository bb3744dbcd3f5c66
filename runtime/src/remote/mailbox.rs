//! The wakes, joins and commands from other threads. Unlike posts, they are never refused for lack
//! of room.

use std::collections::VecDeque;
use std::task::Waker;

use super::inbox::Command;
use crate::reactor::BATCH;
use crate::task::WakerId;
use crate::task::cell::CellRef;
use crate::util::btree::BTreeMap;
#[cfg(not(target_family = "wasm"))]
use crate::util::id_map::IdSet;

/// The waker of a `JoinHandle` that was polled on another thread.
pub type Join = (CellRef, Waker);

#[derive(Default)]
pub struct Mailbox {
    pub wakes: Wakes,
    /// The key is the task's address, so that polling a handle twice adds nothing.
    pub joins: BTreeMap<usize, Join>,
    pub commands: Vec<Command>,
}

/// Woken tasks in order, each once. Like a run queue, this keeps the room of its largest burst, so
/// that a wake does not allocate.
pub struct Wakes {
    order: VecDeque<WakerId>,
    #[cfg(not(target_family = "wasm"))]
    members: IdSet<WakerId>,
    #[cfg(target_family = "wasm")]
    members: crate::util::btree::BTreeSet<WakerId>,
}

impl Default for Wakes {
    fn default() -> Wakes {
        // A set that is at most half full never grows to get rid of removed entries.
        #[cfg(not(target_family = "wasm"))]
        let members = IdSet::with_capacity_and_hasher(2 * BATCH, Default::default());
        #[cfg(target_family = "wasm")]
        let members = Default::default();
        Wakes { order: VecDeque::with_capacity(BATCH), members }
    }
}

impl Wakes {
    pub fn push(&mut self, task: WakerId) {
        if self.members.insert(task) {
            self.order.push_back(task);
        }
    }

    pub fn pop(&mut self) -> Option<WakerId> {
        let task = self.order.pop_front()?;
        self.members.remove(&task);
        Some(task)
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }
}
