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
use crate::ground::selector::{LaneId, Place, QueueId, Selector};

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

/// In one byte: the task's built-in lane, whether its `JoinHandle` is held, and whether it has
/// `Extras`.
#[derive(Clone, Copy)]
struct Marks(u8);

impl Marks {
    const LANE: u8 = 0x0f;
    const HANDLE_HELD: u8 = 0x10;
    const HAS_EXTRAS: u8 = 0x20;

    /// `None` for a lane of an app-made queue, which the task's `Extras` name.
    #[inline]
    fn lane(self) -> Option<LaneId> {
        LaneId::from_small(self.0 & Self::LANE)
    }

    #[inline]
    fn with_lane(self, lane: LaneId) -> Marks {
        Marks(self.0 & !Self::LANE | lane.to_small().unwrap_or(Self::LANE))
    }
}

/// With its body's allocation, this is all that a waiting task costs.
pub struct Slot {
    /// `None` while it is being polled.
    pub body: Option<Body>,
    pub location: Location,
    /// `None` unless it is queued.
    place: Option<Place>,
    stamp: Stamp,
    role: Role,
    marks: Marks,
}

const _: () = assert!(size_of::<Slot>() <= 32);

impl Slot {
    const BLANK: Slot = Slot {
        body: None,
        location: std::panic::Location::caller(),
        place: None,
        stamp: Stamp::FIRST,
        role: Role::Finished,
        marks: Marks(0),
    };

    #[inline]
    pub fn role(&self) -> Role {
        self.role
    }

    #[inline]
    pub fn id(&self, index: u32) -> TaskId {
        TaskId { index, stamp: self.stamp }
    }

    #[inline]
    pub fn is_queued(&self) -> bool {
        self.place.is_some()
    }

    /// The task's lane, if it is of the usual kind, with no `Extras`.
    #[inline]
    pub fn plain_lane(&self) -> Option<LaneId> {
        LaneId::from_small(self.marks.0 & (Marks::LANE | Marks::HAS_EXTRAS))
    }

    #[inline]
    pub fn has_extras(&self) -> bool {
        self.marks.0 & Marks::HAS_EXTRAS != 0
    }

    #[inline]
    pub fn is_handle_held(&self) -> bool {
        self.marks.0 & Marks::HANDLE_HELD != 0
    }

    #[inline]
    pub fn hold_handle(&mut self) {
        self.marks.0 |= Marks::HANDLE_HELD;
    }

    pub fn release_handle(&mut self) {
        self.marks.0 &= !Marks::HANDLE_HELD;
    }

    #[inline]
    pub fn put_back(&mut self, body: Body) {
        // The slot is empty, and forgetting that spares the check for something to drop.
        std::mem::forget(self.body.replace(body));
    }

    /// The selector has handed the task out, so it is queued no longer.
    #[inline]
    pub fn mark_picked(&mut self) {
        self.place = None;
    }
}

/// What few tasks have.
#[derive(Default)]
pub struct Extras {
    pub name: Option<Rc<str>>,
    /// The task's queue and its lane in that, unless it is a built-in one.
    pub queue: Option<(Rc<Queue>, LaneId)>,
    /// What the task's continuations inherit.
    pub abort: Option<AbortToken>,
    /// Aborts the task itself.
    pub abort_listener: Option<AbortListener>,
    /// The task's continuations, which follow its priority.
    pub continuations: Vec<Rc<Ticket>>,
}

pub struct NewTask {
    pub body: Body,
    pub role: Role,
    pub lane: LaneId,
    pub location: Location,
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
            last_stamp: Stamp::FIRST,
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

    /// Adds a task, and queues it if given the time. A lane that is not built in needs `Extras`.
    #[inline(always)]
    pub fn insert(&mut self, task: NewTask, queued_at: Option<Instant>) -> TaskId {
        let NewTask { body, role, lane, location } = task;
        let (stamp, marks) = (self.last_stamp.next(), Marks(0).with_lane(lane));
        self.last_stamp = stamp;
        self.alive += role.alive_count();
        // The slab copies what it is given, which is slow for a value that was only just written.
        let index = self.slots.insert(Slot::BLANK) as u32;
        let place = queued_at.map(|now| self.selector.push(index, lane, now));
        let slot = self.slot(index);
        slot.put_back(body);
        (slot.location, slot.place, slot.stamp) = (location, place, stamp);
        (slot.role, slot.marks) = (role, marks);
        TaskId { index, stamp }
    }

    #[inline]
    #[must_use]
    pub fn remove(&mut self, index: u32) -> (Option<Box<Extras>>, Option<Body>) {
        self.dequeue(index);
        let slot = self.slots.remove(index as usize);
        self.alive -= slot.role.alive_count();
        (self.take_extras(index), slot.body)
    }

    /// Leaves the body of a future that has ended for its `JoinHandle`.
    #[inline]
    #[must_use]
    pub fn finish(&mut self, index: u32, body: Body) -> Option<Box<Extras>> {
        let slot = &mut self.slots[index as usize];
        self.alive -= std::mem::replace(&mut slot.role, Role::Finished).alive_count();
        slot.put_back(body);
        if !slot.is_queued() && !slot.has_extras() {
            return None;
        }
        self.dequeue(index);
        self.take_extras(index)
    }

    /// Takes the body of a task that has finished, and frees its slot.
    #[inline]
    pub fn remove_if_finished(&mut self, index: u32) -> Option<Body> {
        (self.slot(index).role == Role::Finished).then(|| self.slots.remove(index as usize).body)?
    }

    #[inline]
    pub fn slot(&mut self, index: u32) -> &mut Slot {
        &mut self.slots[index as usize]
    }

    #[inline]
    pub fn find(&self, task: TaskId) -> Option<&Slot> {
        self.slots.get(task.index as usize).filter(|slot| slot.stamp == task.stamp)
    }

    /// The queue of a task that may be gone or finished.
    pub fn queue_id(&self, task: TaskId) -> Option<QueueId> {
        self.find(task)
            .filter(|slot| slot.role != Role::Finished)
            .map(|_| self.lane(task.index).queue())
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

    /// The lane of a task that has not finished.
    #[inline]
    pub fn lane(&self, index: u32) -> LaneId {
        let app_made = || Some(self.extras(index)?.queue.as_ref()?.1);
        let lane = self.slots[index as usize].marks.lane().or_else(app_made);
        lane.expect("a task in an app-made queue holds that queue")
    }

    /// Queues the task, unless it is queued already. Returns whether it did.
    #[inline(never)]
    pub fn enqueue(&mut self, index: u32, now: Instant) -> bool {
        let is_new = !self.slot(index).is_queued();
        if is_new {
            self.slot(index).place = Some(self.selector.push(index, self.lane(index), now));
        }
        is_new
    }

    /// The usual case of a wake, in one look-up: a live future in a built-in queue.
    /// Returns false, and does nothing, in any other case.
    #[inline(always)]
    pub fn try_wake(&mut self, task: TaskId, now: Instant) -> bool {
        let Some(slot) = self.slots.get_mut(task.index as usize) else { return false };
        let Some(lane) =
            slot.marks.lane().filter(|_| slot.stamp == task.stamp && slot.role == Role::Future)
        else {
            return false;
        };
        if slot.place.is_none() {
            slot.place = Some(self.selector.push(task.index, lane, now));
        }
        true
    }

    #[inline]
    pub fn dequeue(&mut self, index: u32) {
        if let Some(place) = self.slot(index).place.take() {
            self.selector.remove(index, self.lane(index), place);
        }
    }

    /// Moves the task to a built-in lane. If it is queued, it keeps its age.
    pub fn relocate(&mut self, index: u32, to: LaneId) {
        let from = self.lane(index);
        let slot = self.slot(index);
        slot.marks = slot.marks.with_lane(to);
        if let Some(place) = slot.place.filter(|_| from != to) {
            self.selector.relocate(index, from, place, to);
        }
    }

    #[inline]
    pub fn extras(&self, index: u32) -> Option<&Extras> {
        self.extras.get(index as usize)?.as_deref()
    }

    pub fn extras_mut(&mut self, index: u32) -> &mut Extras {
        self.slot(index).marks.0 |= Marks::HAS_EXTRAS;
        if self.extras.len() <= index as usize {
            self.extras.resize_with(index as usize + 1, || None);
        }
        self.extras[index as usize].get_or_insert_default()
    }

    #[inline]
    fn take_extras(&mut self, index: u32) -> Option<Box<Extras>> {
        self.extras.get_mut(index as usize)?.take()
    }
}
