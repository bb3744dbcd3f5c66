//! The table of a loop's tasks, beside the selector that orders them.
//!
//! It is borrowed while these methods run, so they hand back whatever they remove.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use slab::Slab;

use super::body::Body;
use super::id::{Stamp, TaskId};
use super::slot::{Extras, Placement, Shift, Slot};
use super::state::{Stage, State};
use crate::core::holds::Holds;
use crate::core::scheduling::Scope;
use crate::ground::Location;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{Age, LaneId, Precedence, QueueId, Selector};

#[inline]
pub fn lane_of(priority: Priority) -> LaneId {
    QueueId::built_in(priority).lane(Precedence::Ordinary)
}

pub struct NewTask {
    pub body: Body,
    /// It must keep the loop alive.
    pub state: State,
    /// A built-in one.
    pub lane: LaneId,
    pub location: Location,
    pub born: Instant,
}

pub struct Table {
    pub selector: Selector,
    slots: Slab<Slot>,
    extras: Vec<Option<Box<Extras>>>,
    last_stamp: Stamp,
    liveness: Holds,
    /// How many slots hold only a result.
    finished: usize,
    /// The members of the app's queues that have loans, and those that have watchers.
    pub(super) borrowers: BTreeSet<(QueueId, u32)>,
    pub(super) watched: BTreeSet<(QueueId, u32)>,
    /// Changes that have yet to be announced, with the priority if it has just been borrowed.
    pub(super) shifted: VecDeque<(TaskId, Shift, Option<Priority>)>,
}

impl Table {
    pub fn new(starvation_limit: Option<Duration>, liveness: Holds) -> Table {
        Table {
            selector: Selector::new(starvation_limit),
            slots: Slab::new(),
            extras: Vec::new(),
            last_stamp: Stamp::FIRST,
            liveness,
            finished: 0,
            borrowers: BTreeSet::new(),
            watched: BTreeSet::new(),
            shifted: VecDeque::new(),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn unfinished(&self) -> usize {
        self.slots.len() - self.finished
    }

    /// Adds a plain task, and queues it if given the time.
    #[inline(always)]
    pub fn insert(&mut self, task: NewTask, queued_at: Option<Instant>) -> TaskId {
        let NewTask { body, state, lane, location, born } = task;
        let stamp = self.last_stamp.next();
        self.last_stamp = stamp;
        self.liveness.acquire();
        // The slab copies what it is given, which is slow for a value that was only just written.
        let index = self.slots.insert(Slot::BLANK) as u32;
        let position = queued_at.map(|now| self.selector.push(index, lane, now));
        let slot = self.slot(index);
        slot.put_back(body);
        (slot.location, slot.position, slot.stamp) = (location, position, stamp);
        (slot.state, slot.lane, slot.born) = (state, lane.to_small(), born);
        TaskId { index, stamp }
    }

    /// Says where a task that has just been added belongs.
    pub fn place(&mut self, index: u32, placement: Placement) {
        if placement.is_plain() {
            self.slot(index).lane = placement.lane().to_small();
        } else {
            self.set_extras(index, placement);
        }
    }

    #[inline]
    #[must_use]
    pub fn remove(&mut self, index: u32) -> (Option<Box<Extras>>, Option<Body>) {
        let extras = self.unlink(index);
        let slot = self.slots.remove(index as usize);
        if slot.state.keeps_alive() {
            self.liveness.release();
        }
        (extras, slot.body)
    }

    /// Leaves the body of a future that has ended for its `JoinHandle`.
    #[inline]
    #[must_use]
    pub fn finish(&mut self, index: u32, body: Body) -> Option<Box<Extras>> {
        let mut slot = &mut self.slots[index as usize];
        let mut extras = None;
        if slot.position.is_some() || slot.plain_lane().is_none() {
            extras = self.unlink(index);
            slot = &mut self.slots[index as usize];
        }
        if slot.state.keeps_alive() {
            self.liveness.release();
        }
        self.finished += 1;
        slot.state = slot.state.finished();
        slot.put_back(body);
        extras
    }

    /// Takes the body of a task that has finished, and frees its slot.
    #[inline(always)]
    pub fn remove_if_finished(&mut self, index: u32) -> Option<Body> {
        let is_finished = self.slot(index).state.stage() == Stage::Finished;
        is_finished.then(|| {
            self.finished -= 1;
            self.slots.remove(index as usize).body
        })?
    }

    #[inline]
    pub fn slot(&mut self, index: u32) -> &mut Slot {
        &mut self.slots[index as usize]
    }

    /// The slot of a task that may be gone or finished.
    #[inline]
    pub fn find(&self, task: TaskId) -> Option<&Slot> {
        let slot = self.slots.get(task.index as usize)?;
        (slot.stamp == task.stamp && slot.state.stage() != Stage::Finished).then_some(slot)
    }

    pub fn iter(&self) -> impl Iterator<Item = (TaskId, &Slot)> {
        self.slots.iter().map(|(index, slot)| (slot.id(index as u32), slot))
    }

    /// A task holds the loop for just as long as its state says so.
    #[inline]
    pub fn set_state(&mut self, index: u32, state: State) {
        let old = std::mem::replace(&mut self.slot(index).state, state);
        match (old.keeps_alive(), state.keeps_alive()) {
            (false, true) => self.liveness.acquire(),
            (true, false) => self.liveness.release(),
            _ => {}
        }
    }

    /// What the task hands on to the work that it starts.
    #[inline]
    pub fn scope(&self, index: u32) -> Scope {
        match self.extras(index) {
            Some(extras) => extras.placement.scope.clone(),
            None => Scope::plain(self.own_lane(index).built_in_priority()),
        }
    }

    pub fn name(&self, index: u32) -> Option<Rc<str>> {
        self.extras(index)?.placement.name.clone()
    }

    /// The priority at which the task runs.
    pub fn priority(&self, index: u32) -> Priority {
        self.selector.priority(self.own_lane(index).queue())
    }

    /// Queues the task, unless it is queued already. Returns whether it did.
    #[inline(never)]
    pub fn enqueue(&mut self, index: u32, now: Instant) -> bool {
        let is_new = self.slot(index).position.is_none();
        if is_new {
            let position = self.selector.push(index, self.waiting_lane(index), now);
            self.slot(index).position = Some(position);
        }
        is_new
    }

    /// The usual case of a wake, in one look-up: a plain, live future, whose lane has room.
    /// Says whether it queued the task. In any other case it does nothing, and gives `None`.
    #[inline(always)]
    pub fn try_wake(&mut self, task: TaskId, now: Instant) -> Option<bool> {
        let slot = self.slots.get_mut(task.index as usize)?;
        let is_live = slot.stamp == task.stamp && slot.state.is_live_future();
        let lane = slot.plain_lane().filter(|_| is_live)?;
        if slot.position.is_some() {
            return Some(false);
        }
        slot.position = Some(self.selector.try_push(task.index, lane, now)?);
        Some(true)
    }

    /// Queues a live future. Returns whether it did.
    #[inline(always)]
    pub fn wake(&mut self, task: TaskId, now: Instant) -> bool {
        let Some(slot) = self.slots.get_mut(task.index as usize) else { return false };
        let is_new =
            slot.stamp == task.stamp && slot.state.is_live_future() && slot.position.is_none();
        let of_extras = || Some(self.extras.get(task.index as usize)?.as_ref()?.lane);
        if is_new && let Some(lane) = slot.plain_lane().or_else(of_extras) {
            slot.position = Some(self.selector.push(task.index, lane, now));
        }
        is_new
    }

    #[inline]
    pub fn dequeue(&mut self, index: u32) -> Option<Age> {
        let position = self.slot(index).position.take()?;
        self.selector.remove(index, self.waiting_lane(index), position)
    }

    /// Takes a queued task from the lane `from` to where it should now wait. It keeps its age.
    pub(super) fn relocate(&mut self, index: u32, from: LaneId) {
        let to = self.waiting_lane(index);
        if let Some(position) = self.slot(index).position.filter(|_| from != to) {
            self.selector.relocate(index, from, position, to);
        }
    }

    #[inline]
    pub fn extras(&self, index: u32) -> Option<&Extras> {
        self.extras.get(index as usize)?.as_deref()
    }

    pub fn extras_mut(&mut self, index: u32) -> &mut Extras {
        if let Some(lane) = self.slot(index).plain_lane() {
            let (scope, precedence) = (self.scope(index), lane.precedence());
            self.set_extras(index, Placement { scope, precedence, name: None });
        }
        self.extras[index as usize].as_mut().expect("a task that is not plain has extras")
    }

    fn set_extras(&mut self, index: u32, placement: Placement) {
        self.slot(index).lane = Slot::HAS_EXTRAS;
        placement.scope.queue.add_member(index);
        if self.extras.len() <= index as usize {
            self.extras.resize_with(index as usize + 1, || None);
        }
        self.extras[index as usize] = Some(Box::new(Extras::new(placement)));
    }

    #[inline]
    fn own_lane(&self, index: u32) -> LaneId {
        let plain = self.slots[index as usize].plain_lane();
        plain.or_else(|| Some(self.extras(index)?.lane)).expect("an unfinished task has a lane")
    }

    /// An aborted future waits at `Control`, but that is not a priority which it hands on.
    pub(super) fn waiting_lane(&self, index: u32) -> LaneId {
        let is_aborted = self.slots[index as usize].state.is_aborted();
        if is_aborted { lane_of(Priority::Control) } else { self.own_lane(index) }
    }

    /// Takes a task that is ending out of its lane, its queue and its ties to other tasks.
    #[inline(never)]
    fn unlink(&mut self, index: u32) -> Option<Box<Extras>> {
        self.dequeue(index);
        let extras = self.extras.get_mut(index as usize)?.take()?;
        self.untie(index, &extras);
        Some(extras)
    }
}
