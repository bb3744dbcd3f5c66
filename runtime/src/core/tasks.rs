//! The life of a task apart from running it: adding, waking, moving, cancelling and retiring.

use std::cell::RefMut;
use std::rc::Rc;
use std::task::Waker;

use super::body::{self, Body};
use super::failure::JoinError;
use super::ids::{MAX_TASKS, TaskId};
use super::probe::Note;
use super::scope::Scope;
use super::table::{NewTask, Role, Table};
use super::{Core, Location};
use crate::ground::priority::Priority;
use crate::ground::selector::{LaneId, QueueId, Track};

#[inline]
pub fn lane_of(priority: Priority) -> LaneId {
    QueueId::built_in(priority).lane(Track::Ordinary)
}

/// Where a task waits, and what it inherits.
pub struct Placement {
    pub scope: Scope,
    pub track: Track,
    pub name: Option<Rc<str>>,
}

impl From<Scope> for Placement {
    fn from(scope: Scope) -> Placement {
        Placement { scope, track: Track::Ordinary, name: None }
    }
}

impl Core {
    /// Adds a task without queueing it.
    #[inline]
    pub fn add_task(&self, body: Body, role: Role, lane: LaneId, location: Location) -> TaskId {
        self.table_with_room().insert(NewTask { body, role, lane, location }, None)
    }

    /// Adds a task to a built-in queue.
    #[inline(always)]
    fn submit(&self, body: Body, role: Role, priority: Priority, location: Location) -> TaskId {
        let new = NewTask { body, role, lane: lane_of(priority), location };
        if self.probe.is_watching() {
            return self.submit_watched(new);
        }
        self.table_with_room().insert(new, Some(self.now.get()))
    }

    #[cold]
    fn submit_watched(&self, new: NewTask) -> TaskId {
        let task = self.table_with_room().insert(new, None);
        self.enqueue(task);
        task
    }

    #[inline(never)]
    pub fn submit_callback(&self, body: Body, priority: Priority, location: Location) -> TaskId {
        self.submit(body, Role::Callback, priority, location)
    }

    /// For a future whose `JoinHandle` is about to be made.
    #[inline(never)]
    pub fn submit_future(&self, body: Body, priority: Priority, location: Location) -> TaskId {
        let task = self.submit(body, Role::Future, priority, location);
        self.table.borrow_mut().slot(task.index).hold_handle();
        task
    }

    #[inline(always)]
    fn table_with_room(&self) -> RefMut<'_, Table> {
        let table = self.table.borrow_mut();
        assert!(!table.is_full(), "frameloop: a loop holds at most {MAX_TASKS} tasks");
        table
    }

    pub fn place_task(&self, body: Body, role: Role, at: Placement, location: Location) -> TaskId {
        let Placement { scope: Scope { queue, abort }, track, name } = at;
        let lane = queue.id.lane(track);
        let task = self.add_task(body, role, lane, location);
        let queue = (!queue.id.is_built_in()).then_some((queue, lane));
        if queue.is_some() || abort.is_some() || name.is_some() {
            let mut table = self.table.borrow_mut();
            let extras = table.extras_mut(task.index);
            (extras.queue, extras.abort, extras.name) = (queue, abort, name);
        }
        task
    }

    #[inline]
    pub fn post(&self, priority: Priority, location: Location, f: impl FnOnce(&Core) + 'static) {
        self.submit_callback(body::closure(self, f), priority, location);
    }

    /// Queues a task that is known to exist, unless it is queued already.
    pub fn enqueue(&self, task: TaskId) {
        let is_watching = self.probe.is_watching();
        let now = if is_watching { self.clock.now() } else { self.now.get() };
        if self.table.borrow_mut().enqueue(task.index, now) && is_watching {
            self.note(Note::Posted(task));
        }
    }

    /// Queues a future. `task` may be stale.
    #[inline(always)]
    pub fn wake(&self, task: TaskId) {
        if self.probe.is_watching() || !self.table.borrow_mut().try_wake(task, self.now.get()) {
            self.wake_unusual(task);
        }
    }

    #[cold]
    #[inline(never)]
    fn wake_unusual(&self, task: TaskId) {
        let mut table = self.table.borrow_mut();
        if table.find(task).is_some_and(|slot| slot.role().is_live_future()) {
            table.set_role(task.index, Role::Future);
            drop(table);
            self.enqueue(task);
        }
    }

    /// Moves a future, and its continuations, to the built-in queue of `priority`.
    pub fn set_task_priority(&self, index: u32, priority: Priority) {
        let mut table = self.table.borrow_mut();
        if !table.slot(index).role().is_live_future() {
            return;
        }
        table.relocate(index, lane_of(priority));
        let Some(extras) = table.extras(index) else { return };
        let continuations: Vec<_> = extras.continuations.iter().flat_map(|c| c.task()).collect();
        let mut queues_left = vec![table.extras_mut(index).queue.take()];
        for continuation in continuations {
            let lane = QueueId::built_in(priority).lane(Track::Continuation);
            table.relocate(continuation.index, lane);
            queues_left.push(table.extras_mut(continuation.index).queue.take());
        }
        drop(table);
    }

    /// Has a future dropped in a task of its own, so that its destructors run inside the loop and
    /// with none of the caller's state borrowed.
    pub fn abort_task(&self, index: u32) {
        let mut table = self.table.borrow_mut();
        if table.slot(index).role().is_live_future() {
            table.set_role(index, Role::Aborted);
            table.dequeue(index);
            table.relocate(index, lane_of(Priority::Control));
            table.enqueue(index, self.now.get());
        }
    }

    /// Drops a callback that is known to exist, or has it dropped when it returns.
    pub fn cancel_callback(&self, task: TaskId) {
        let mut table = self.table.borrow_mut();
        match table.slot(task.index).body.take() {
            Some(body) => {
                drop(table);
                self.retire(task.index, body);
            }
            None => {
                table.dequeue(task.index);
                table.set_role(task.index, Role::Cancelled);
            }
        }
    }

    /// Ends a task whose body is out of its slot. The body stays if a `JoinHandle` wants it.
    #[inline(never)]
    pub fn retire(&self, index: u32, mut body: Body) {
        let mut table = self.table.borrow_mut();
        let slot = table.slot(index);
        let location = slot.location;
        if !slot.is_handle_held() {
            let (extras, _) = table.remove(index);
            drop(table);
            // In this order, so that no abort listener outlives the slot that it names.
            self.isolate(location, move || {
                if let Some(extras) = extras {
                    drop(extras);
                }
                self.pool.discard(body);
            });
            return;
        }
        let joiner = body.as_mut().joiner().and_then(Option::take);
        let extras = table.finish(index, body);
        drop(table);
        if joiner.is_some() || extras.is_some() {
            self.isolate(location, move || {
                drop(extras);
                joiner.into_iter().for_each(Waker::wake);
            });
        }
    }

    /// Ends a task that will have no output, dropping its body before anyone hears of it.
    #[cold]
    pub fn retire_failed(&self, index: u32, mut body: Body, error: JoinError) {
        let location = self.table.borrow_mut().slot(index).location;
        let joiner = body.as_mut().joiner().and_then(Option::take);
        self.isolate(location, || drop(body));
        self.retire(index, body::failed(error));
        self.isolate(location, || joiner.into_iter().for_each(Waker::wake));
    }
}
