//! The table of a loop's tasks, beside the selector that orders them.
//!
//! It is borrowed while these methods run, so they hand back whatever they remove.

use std::rc::Rc;
use std::time::Duration;

use slab::Slab;

use super::Location;
use super::abort::{AbortListener, AbortToken};
use super::body::Body;
use super::ids::{MAX_TASKS, Stamp, TaskId};
use super::queue::Queue;
use super::ticket::Ticket;
use crate::ground::instant::Instant;
use crate::ground::selector::{LaneId, Selector};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Queued by its waker.
    Future,
    /// An async function that awaits a promise. It does not keep the loop alive until it is woken.
    Dormant,
    /// A future that is dropped, not polled, when its turn comes.
    Aborted,
    /// Queued by whoever made it. It ignores wakers, which might be stale.
    Callback,
    /// A callback that does not keep the loop alive.
    WeakCallback,
    /// A callback that was cancelled while it ran.
    Cancelled,
    /// Only a result, which waits for its `JoinHandle`.
    Finished,
}

impl Role {
    #[inline]
    fn alive_count(self) -> usize {
        usize::from(matches!(self, Role::Future | Role::Aborted | Role::Callback))
    }

    #[inline]
    pub fn is_live_future(self) -> bool {
        matches!(self, Role::Future | Role::Dormant)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    HandleHeld,
    Detached,
}

/// Kept to 32 bytes: with its link in the selector and its body, this is all that a task costs.
pub struct Slot {
    /// `None` while it is being polled.
    pub body: Option<Body>,
    pub location: Location,
    pub lane: LaneId,
    stamp: Stamp,
    role: Role,
    pub join: Join,
}

impl Slot {
    #[inline]
    pub fn role(&self) -> Role {
        self.role
    }

    #[inline]
    pub fn id(&self, index: u32) -> TaskId {
        TaskId { index, stamp: self.stamp }
    }
}

/// What few tasks have.
#[derive(Default)]
pub struct Extras {
    pub name: Option<Rc<str>>,
    /// The task's queue, unless that is a built-in one.
    pub queue: Option<Rc<Queue>>,
    /// What the task's continuations inherit.
    pub abort: Option<AbortToken>,
    /// Aborts the task itself.
    pub abort_listener: Option<AbortListener>,
    /// The task's continuations, which follow its priority.
    pub continuations: Vec<Rc<Ticket>>,
}

pub struct Table {
    pub selector: Selector,
    slots: Slab<Slot>,
    extras: Vec<Option<Box<Extras>>>,
    last_stamp: Stamp,
    alive: usize,
}

impl Table {
    pub fn new(starvation_limit: Option<Duration>) -> Table {
        Table {
            selector: Selector::new(starvation_limit),
            slots: Slab::new(),
            extras: Vec::new(),
            last_stamp: Stamp::default(),
            alive: 0,
        }
    }

    /// How many tasks keep the loop alive.
    #[inline]
    pub fn alive(&self) -> usize {
        self.alive
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.slots.len() >= MAX_TASKS
    }

    #[inline]
    pub fn insert(&mut self, body: Body, role: Role, lane: LaneId, location: Location) -> TaskId {
        let stamp = self.last_stamp.next();
        self.last_stamp = stamp;
        self.alive += role.alive_count();
        let slot = Slot { body: Some(body), location, lane, stamp, role, join: Join::Detached };
        let index = self.slots.insert(slot) as u32;
        self.selector.introduce(index);
        TaskId { index, stamp }
    }

    #[inline]
    #[must_use]
    pub fn remove(&mut self, index: u32) -> (Option<Body>, Option<Box<Extras>>) {
        self.dequeue(index);
        let slot = self.slots.remove(index as usize);
        self.alive -= slot.role.alive_count();
        (slot.body, self.take_extras(index))
    }

    #[inline]
    pub fn slot(&mut self, index: u32) -> &mut Slot {
        &mut self.slots[index as usize]
    }

    #[inline]
    pub fn find(&self, task: TaskId) -> Option<&Slot> {
        self.slots.get(task.index as usize).filter(|slot| slot.stamp == task.stamp)
    }

    /// Every task that has not finished.
    pub fn unfinished(&self) -> impl Iterator<Item = TaskId> {
        let unfinished = self.slots.iter().filter(|(_, slot)| slot.role != Role::Finished);
        unfinished.map(|(index, slot)| slot.id(index as u32))
    }

    #[inline]
    pub fn set_role(&mut self, index: u32, role: Role) {
        let old = std::mem::replace(&mut self.slot(index).role, role);
        self.alive = self.alive + role.alive_count() - old.alive_count();
    }

    /// Queues the task, unless it is queued already. Returns whether it did.
    #[inline]
    pub fn enqueue(&mut self, index: u32, now: Instant) -> bool {
        let is_new = !self.selector.is_queued(index);
        if is_new {
            self.selector.push(index, self.slots[index as usize].lane, now);
        }
        is_new
    }

    #[inline]
    pub fn dequeue(&mut self, index: u32) {
        if self.selector.is_queued(index) {
            self.selector.remove(index, self.slots[index as usize].lane);
        }
    }

    /// Moves the task to a built-in lane. If it is queued, it keeps its age.
    pub fn relocate(&mut self, index: u32, to: LaneId) {
        let from = std::mem::replace(&mut self.slot(index).lane, to);
        if from != to {
            self.selector.relocate(index, from, to);
        }
    }

    #[inline]
    pub fn extras(&self, index: u32) -> Option<&Extras> {
        self.extras.get(index as usize)?.as_deref()
    }

    pub fn extras_mut(&mut self, index: u32) -> &mut Extras {
        if self.extras.len() <= index as usize {
            self.extras.resize_with(index as usize + 1, || None);
        }
        self.extras[index as usize].get_or_insert_default()
    }

    #[inline]
    #[must_use]
    pub fn take_extras(&mut self, index: u32) -> Option<Box<Extras>> {
        self.extras.get_mut(index as usize)?.take()
    }
}
