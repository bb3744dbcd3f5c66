//! The table of a loop's tasks, beside the selector that orders them.
//!
//! The table is borrowed while these methods run, so they return whatever they remove.

use std::num::NonZeroU64;
use std::rc::Rc;

use slab::Slab;

use super::body::Body;
use super::id::{Stamp, TaskId, WakerId};
use super::join::Joiner;
use super::slot::{Slot, Taken};
use super::state::{Kind, State};
use crate::core::keep_alive::KeepAliveCount;
use crate::sched::priority::Priority;
use crate::sched::selector::{Age, LaneId, Precedence, QueueId, Selector, StarvationLimit};
use crate::sched::{Node, Notifications, Placement, Queue, Scope};
use crate::util::Location;
use crate::util::instant::Instant;

#[inline]
fn lane_of(priority: Priority) -> LaneId {
    QueueId::built_in(priority).lane(Precedence::Ordinary)
}

#[inline(always)]
fn lane_in(slot: &Slot, nodes: &[Option<Box<Node>>], index: u32) -> LaneId {
    let of_node = || Some(nodes.get(index as usize)?.as_ref()?.lane);
    slot.plain_lane().or_else(of_node).expect("a task is plain or has a node")
}

pub struct NewTask {
    pub body: Body,
    pub kind: Kind,
    pub priority: Priority,
    pub location: Location,
}

pub struct Table {
    pub selector: Selector,
    pub notifications: Notifications,
    /// The wakers that await `JoinHandle`s. A task's header holds the key of its own.
    pub(super) joiners: Slab<Joiner>,
    slots: Slab<Slot>,
    /// The scheduling nodes, by the index of their tasks' slots.
    nodes: Vec<Option<Box<Node>>>,
    last_stamp: Stamp,
    /// The highest generation of any task that has ended.
    last_generation: u64,
    liveness: KeepAliveCount,
}

impl Table {
    pub fn new(starvation_limit: StarvationLimit, liveness: KeepAliveCount) -> Table {
        Table {
            selector: Selector::new(starvation_limit),
            notifications: Notifications::default(),
            joiners: Slab::new(),
            slots: Slab::new(),
            nodes: Vec::new(),
            last_stamp: Stamp(0),
            last_generation: 0,
            liveness,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Adds a plain task, and queues it if `is_queued`.
    #[inline(always)]
    pub(super) fn insert(&mut self, task: NewTask, now: Instant, is_queued: bool) -> WakerId {
        let NewTask { body, kind, priority, location } = task;
        let (stamp, lane) = (self.last_stamp.next(), lane_of(priority));
        let generation = NonZeroU64::MIN.saturating_add(self.last_generation.max(now.as_nanos()));
        self.last_stamp = stamp;
        self.liveness.acquire();
        // The slab copies what it is given, which is slow for a value that was only just written.
        let index = self.slots.insert(Slot::BLANK) as u32;
        let position = is_queued.then(|| self.selector.push(index, lane, now));
        let slot = self.slot(index);
        slot.put_back(body);
        (slot.location, slot.stamp, slot.generation) = (location, stamp, generation);
        (slot.state, slot.lane, slot.position) = (State::new(kind), lane.to_small(), position);
        WakerId::new(index, stamp)
    }

    /// Takes a task out of its lane, the tree and the table. Its body must be out of its slot.
    #[inline(always)]
    #[must_use]
    pub(super) fn remove(&mut self, index: u32) -> Option<Box<Node>> {
        let slot = &self.slots[index as usize];
        self.last_generation = self.last_generation.max(slot.generation.get());
        if slot.state.keeps_alive() {
            self.liveness.release();
        }
        let is_linked = slot.position.is_some() || self.node(index).is_some();
        let node = if is_linked { self.unlink(index) } else { None };
        std::mem::forget(self.slots.remove(index as usize));
        node
    }

    #[inline(never)]
    fn unlink(&mut self, index: u32) -> Option<Box<Node>> {
        self.dequeue(index);
        self.node(index)?;
        self.leave_tree(index);
        self.nodes[index as usize].take()
    }

    #[inline]
    pub fn slot(&mut self, index: u32) -> &mut Slot {
        &mut self.slots[index as usize]
    }

    /// The slot of a task, unless it has ended.
    #[inline]
    pub fn find(&self, task: TaskId) -> Option<&Slot> {
        self.slots.get(task.index() as usize).filter(|slot| slot.generation == task.generation)
    }

    /// The task that a waker would wake.
    pub fn resolve(&self, waker: WakerId) -> Option<TaskId> {
        let slot = self.slots.get(waker.index() as usize)?;
        (slot.stamp == waker.stamp()).then(|| slot.id(waker.index()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (TaskId, &Slot)> {
        self.slots.iter().map(|(index, slot)| (slot.id(index as u32), slot))
    }

    #[inline]
    pub(super) fn set_keep_alive(&mut self, index: u32, keeps_alive: bool) {
        let state = self.slot(index).state.with_keep_alive(keeps_alive);
        self.set_state(index, state);
    }

    /// Changes a task's state, and with it the count of what keeps the loop alive.
    #[inline]
    pub(super) fn set_state(&mut self, index: u32, state: State) {
        let old = std::mem::replace(&mut self.slot(index).state, state);
        match (old.keeps_alive(), state.keeps_alive()) {
            (false, true) => self.liveness.acquire(),
            (true, false) => self.liveness.release(),
            _ => {}
        }
    }
}

/// Queueing.
impl Table {
    /// Queues the task, unless it is queued already. Returns whether it did.
    #[inline(never)]
    pub(super) fn enqueue(&mut self, index: u32, now: Instant) -> bool {
        let is_new = self.slot(index).position.is_none();
        if is_new {
            self.slot(index).position =
                Some(self.selector.push(index, self.waiting_lane(index), now));
        }
        is_new
    }

    /// Queues a live future, unless it is queued already. Returns whether it did.
    #[inline(always)]
    pub(super) fn wake(&mut self, task: WakerId, now: Instant) -> bool {
        let Some(slot) = self.slots.get_mut(task.index() as usize) else { return false };
        let is_new =
            slot.stamp == task.stamp() && slot.state.is_live_future() && slot.position.is_none();
        if is_new {
            let lane = lane_in(slot, &self.nodes, task.index());
            slot.position = Some(self.selector.push(task.index(), lane, now));
        }
        is_new
    }

    /// Takes the body of a task that has been picked, unless it is being polled already.
    #[inline(always)]
    pub fn take(&mut self, index: u32) -> Option<Taken> {
        let slot = self.slot(index);
        slot.position = None;
        slot.take(index)
    }

    #[inline]
    pub(super) fn dequeue(&mut self, index: u32) -> Option<Age> {
        let position = self.slot(index).position.take()?;
        self.selector.remove(index, self.waiting_lane(index), position)
    }

    /// Gives a task another lane. If it is queued, it keeps its age.
    pub fn set_lane(&mut self, index: u32, lane: LaneId) {
        let from = self.waiting_lane(index);
        match self.slot(index).plain_lane() {
            Some(_) => self.slot(index).lane = lane.to_small(),
            None => self.node_mut(index).lane = lane,
        }
        let to = self.waiting_lane(index);
        if let Some(position) = self.slot(index).position.filter(|_| from != to) {
            self.selector.relocate(index, from, position, to);
        }
    }

    /// The priority at which the task runs.
    #[inline]
    pub fn priority(&self, index: u32) -> Priority {
        self.selector.priority(self.lane(index).queue())
    }

    #[inline(always)]
    pub fn lane(&self, index: u32) -> LaneId {
        lane_in(&self.slots[index as usize], &self.nodes, index)
    }

    /// The lane in which the task is queued. An aborted future is queued at `Control`, but does not
    /// pass that priority on.
    pub(super) fn waiting_lane(&self, index: u32) -> LaneId {
        let is_aborted = self.slots[index as usize].state.is_aborted();
        if is_aborted { lane_of(Priority::Control) } else { self.lane(index) }
    }
}

/// Scheduling nodes.
impl Table {
    #[inline]
    pub fn node(&self, index: u32) -> Option<&Node> {
        self.nodes.get(index as usize)?.as_deref()
    }

    /// The task's node. A task that has none is given one.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn node_mut(&mut self, index: u32) -> &mut Node {
        if self.node(index).is_none() {
            self.add_plain_node(index);
        }
        self.nodes[index as usize].as_mut().expect("the task has just been given a node")
    }

    #[cold]
    fn add_plain_node(&mut self, index: u32) {
        self.add_node(index, self.scope(index).into());
    }

    #[inline(never)]
    pub fn add_node(&mut self, index: u32, placement: Placement) {
        let lane = self.lane(index);
        if placement.scope.queue.is_some() || placement.name.is_some() {
            self.slot(index).lane = Slot::NOT_PLAIN;
        }
        if self.nodes.len() <= index as usize {
            self.nodes.resize_with(index as usize + 1, || None);
        }
        self.nodes[index as usize] = Some(Box::new(Node::new(placement, lane)));
    }

    #[inline(always)]
    pub fn name_and_queue(&self, index: u32) -> (Option<Rc<str>>, Option<Rc<Queue>>) {
        let Some(node) = self.node(index) else { return (None, None) };
        (node.name.clone(), node.scope.queue.clone())
    }

    /// What the task hands on to the work that it starts.
    #[inline(always)]
    pub fn scope(&self, index: u32) -> Scope {
        match self.node(index) {
            Some(node) => node.scope.clone(),
            None => Scope::at(self.lane(index).built_in_priority()),
        }
    }
}
