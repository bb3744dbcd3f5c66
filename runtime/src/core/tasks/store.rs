//! What the rest of the runtime may ask of the task table, which it never borrows.

use std::any::Any;
use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use super::body::Body;
use super::id::TaskId;
use super::slot::{Placement, Shift, Slot, Tie, Watcher};
use super::state::State;
use super::table::Table;
use crate::core::holds::Holds;
use crate::core::probe::{Arrival, TaskInfo};
use crate::core::scheduling::{Queue, QueueRef, Scope};
use crate::ground::Location;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{Age, Pick, QueueId, Reach};

/// A task whose body is out of the table, about to be polled.
pub struct Taken {
    pub id: TaskId,
    pub location: Location,
    pub(super) body: Body,
    pub(super) state: State,
}

impl Taken {
    /// `None` if the task is being polled already.
    #[inline(always)]
    pub(super) fn from(slot: &mut Slot, index: u32) -> Option<Taken> {
        let body = slot.body.take()?;
        Some(Taken { id: slot.id(index), body, state: slot.state, location: slot.location })
    }
}

/// A task whose turn has come.
pub struct Picked {
    pub task: Taken,
    pub age: Age,
    /// Its priority, if it is a live task with no queue, name or signal of its own, and it
    /// is its turn.
    pub plain: Option<Priority>,
    pub is_on_share: bool,
}

pub struct Tasks {
    table: RefCell<Table>,
    limit: usize,
    starvation_limit: Option<Duration>,
    highest_change: Cell<Priority>,
}

/// Adding, polling and ending.
impl Tasks {
    pub fn new(starvation_limit: Option<Duration>, limit: usize, liveness: Holds) -> Tasks {
        Tasks {
            table: RefCell::new(Table::new(starvation_limit, liveness)),
            limit,
            starvation_limit,
            highest_change: Cell::new(Priority::Idle),
        }
    }

    #[inline(always)]
    pub(super) fn table(&self) -> RefMut<'_, Table> {
        self.table.borrow_mut()
    }

    pub fn unfinished(&self) -> usize {
        self.table.borrow().unfinished()
    }

    /// Whether adding a task would panic.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.table().len() >= self.limit
    }

    #[inline(always)]
    #[track_caller]
    pub fn assert_room(&self) {
        assert!(!self.is_full(), "frameloop: a loop holds at most {} tasks", self.limit);
    }

    /// Takes the task that should run next, if any is within `reach`.
    #[inline(always)]
    pub fn pick(&self, reach: Reach, now: Instant) -> Option<Picked> {
        let mut table = self.table();
        let pick = table.selector.pop(reach, now)?;
        Self::take(&mut table, pick)
    }

    /// The usual case of `pick`, in which nothing competes. In any other it does nothing.
    #[inline(always)]
    pub fn pick_unrivalled(&self, reach: Reach) -> Option<Picked> {
        let mut table = self.table();
        let (Pick { task, age, is_on_share }, lane) = table.selector.pop_unrivalled(reach)?;
        let slot = table.slot(task);
        slot.position = None;
        let plain = (slot.lane == lane.to_small()).then(|| lane.built_in_priority());
        Some(Picked { task: Taken::from(slot, task)?, age, plain, is_on_share })
    }

    /// Takes the oldest task of `queue`, paused or not, if it is older than `fence`.
    pub fn pick_from(&self, queue: QueueId, fence: Age) -> Option<Picked> {
        let mut table = self.table();
        let pick = table.selector.pop_from(queue, fence)?;
        Self::take(&mut table, pick)
    }

    /// Takes an unfinished task out of turn, if it is queued.
    pub fn pick_if_queued(&self, task: TaskId) -> Option<Picked> {
        let mut table = self.table();
        let age = table.dequeue(task.index)?;
        Self::take(&mut table, Pick { task: task.index, age, is_on_share: false })
    }

    #[inline(always)]
    fn take(table: &mut Table, Pick { task, age, is_on_share }: Pick) -> Option<Picked> {
        let slot = table.slot(task);
        slot.position = None;
        let plain = slot.plain_lane().filter(|_| !slot.state.is_aborted() && !is_on_share);
        let plain = plain.map(|lane| lane.built_in_priority());
        Some(Picked { task: Taken::from(slot, task)?, age, plain, is_on_share })
    }
}

/// One task. Those that take a `TaskId` need it to be unfinished, unless they give an `Option`.
impl Tasks {
    pub fn is_live_future(&self, task: TaskId) -> bool {
        self.table.borrow().find(task).is_some_and(|slot| slot.state.is_live_future())
    }

    /// For a task that is about to run.
    #[inline]
    pub fn describe(&self, task: TaskId, ready_at: Instant) -> TaskInfo {
        let mut table = self.table();
        let Slot { location, state, .. } = *table.slot(task.index);
        let plain = |priority| TaskInfo::new(location, QueueRef::BuiltIn(priority), ready_at);
        if state.is_aborted() {
            return TaskInfo { name: table.name(task.index), ..plain(Priority::Control) };
        }
        let priority = table.priority(task.index);
        let Some(Placement { scope, name, .. }) =
            table.extras(task.index).map(|extras| &extras.placement)
        else {
            return plain(priority);
        };
        TaskInfo {
            location,
            name: name.clone(),
            queue: scope.queue.clone(),
            priority,
            arrival: Arrival::unposted(ready_at),
        }
    }

    /// The app-made queue of a task that is about to run, if that is all there is to say of it.
    #[inline(always)]
    pub fn only_queue(&self, task: &Taken) -> Option<Rc<Queue>> {
        let table = self.table.borrow();
        let extras = table.extras(task.id.index).filter(|_| !task.state.is_aborted())?;
        let Placement { scope, name, .. } = &extras.placement;
        scope.queue.custom().filter(|_| name.is_none() && extras.loan.is_none()).cloned()
    }

    #[inline]
    pub fn location(&self, task: TaskId) -> Location {
        self.table().slot(task.index).location
    }

    pub fn name(&self, task: TaskId) -> Option<Rc<str>> {
        self.table.borrow().name(task.index)
    }

    #[inline]
    pub fn scope(&self, task: TaskId) -> Scope {
        self.table.borrow().scope(task.index)
    }

    #[inline(always)]
    pub fn priority(&self, task: TaskId) -> Option<Priority> {
        let table = self.table.borrow();
        Some(match table.find(task)?.plain_lane() {
            Some(lane) => lane.built_in_priority(),
            None => table.priority(task.index),
        })
    }

    pub fn keeps_alive(&self, task: TaskId) -> bool {
        self.keeps_alive_at(task.index)
    }

    pub fn keeps_alive_at(&self, index: u32) -> bool {
        self.table().slot(index).state.keeps_alive()
    }

    #[inline]
    pub fn set_keep_alive(&self, task: TaskId, keeps_alive: bool) {
        let mut table = self.table();
        let state = table.slot(task.index).state.with_keep_alive(keeps_alive);
        table.set_state(task.index, state);
    }

    /// Keeps `value` until the task ends.
    pub fn attach(&self, task: TaskId, value: impl Any) {
        self.table().extras_mut(task.index).attachments.push(Box::new(value));
    }

    /// The first `T` that was attached to the task.
    pub fn attachment<T: Any + Clone>(&self, task: TaskId) -> Option<T> {
        let table = self.table.borrow();
        table.extras(task.index)?.attachments.iter().find_map(|value| value.downcast_ref().cloned())
    }

    /// The tasks in these slots.
    pub fn ids(&self, indices: impl IntoIterator<Item = u32>) -> Vec<TaskId> {
        let mut table = self.table();
        indices.into_iter().map(|index| table.slot(index).id(index)).collect()
    }
}

/// Ties between priorities. After a change, call `shifts::announce`.
impl Tasks {
    /// Ties `task` to `leader`, in place of any other.
    pub fn tie(&self, task: TaskId, tie: Tie, leader: Option<TaskId>) {
        self.table().tie_to(task.index, leader.map(|leader| (leader.index, tie)));
    }

    /// The task that `task` stands in for, however indirectly, or else itself.
    #[inline]
    pub fn principal(&self, task: TaskId) -> TaskId {
        let mut table = self.table();
        let index = table.principal(task.index);
        if index == task.index { task } else { table.slot(index).id(index) }
    }

    /// Takes back one loan and makes another. `task` may be stale.
    pub fn exchange_loan(&self, task: TaskId, old: Option<Priority>, new: Option<Priority>) {
        new.into_iter().for_each(|priority| self.note_change_to(priority));
        let mut table = self.table();
        if table.find(task).is_some() {
            table.exchange_loan(task.index, old, new);
        }
    }

    /// The most urgent priority that any task has been moved to, or lent.
    pub fn highest_change(&self) -> Priority {
        self.highest_change.get()
    }

    pub(super) fn note_change_to(&self, priority: Priority) {
        if priority.outranks(self.highest_change()) {
            self.highest_change.set(priority);
        }
    }

    /// Whether the priority at which the task runs is not its own.
    pub fn is_borrowing(&self, task: TaskId) -> bool {
        let table = self.table.borrow();
        table.extras(task.index).is_some_and(|extras| extras.lane != extras.placement.lane())
    }

    /// Has `watcher` called whenever the task's priority may have changed, until the task ends.
    pub fn watch(&self, task: TaskId, watcher: impl Fn(Shift) + 'static) {
        self.table().watch(task.index, Rc::new(watcher));
    }

    #[inline]
    pub(in crate::core) fn has_shifted(&self) -> bool {
        !self.table.borrow().shifted.is_empty()
    }

    /// Leaves out tasks that have ended since.
    pub(in crate::core) fn pop_shifted(&self) -> Option<(TaskId, Shift, Option<Priority>)> {
        let mut table = self.table();
        loop {
            let change = table.shifted.pop_front()?;
            if table.find(change.0).is_some() {
                return Some(change);
            }
        }
    }

    pub(in crate::core) fn watchers(&self, task: TaskId) -> Vec<Watcher> {
        let table = self.table.borrow();
        table.extras(task.index).map(|extras| extras.watchers.clone()).unwrap_or_default()
    }
}

/// The order among tasks.
impl Tasks {
    #[inline]
    pub fn has_runnable(&self, reach: Reach) -> bool {
        self.table().selector.has_runnable(reach)
    }

    #[inline]
    pub fn has_runnable_above(&self, priority: Priority) -> bool {
        self.table.borrow().selector.has_runnable_above(priority)
    }

    pub fn top_priority(&self) -> Option<Priority> {
        self.table.borrow().selector.top_priority()
    }

    /// The age of the oldest task of the highest priority within `reach`.
    pub fn next_age(&self, reach: Reach) -> Option<Age> {
        self.table.borrow().selector.next_age_up(reach)
    }

    /// An age that every task queued so far is older than, and no later one.
    pub fn fence(&self, now: Instant) -> Age {
        self.table().selector.new_age(now)
    }

    pub fn last_age(&self) -> Age {
        self.table.borrow().selector.last_age()
    }

    pub fn starvation_limit(&self) -> Option<Duration> {
        self.starvation_limit
    }

    pub fn set_min_share(&self, priority: Priority, share: f64) {
        self.table().selector.set_min_share(priority, share);
    }

    pub fn spend_share(&self, priority: Priority, time: Duration) {
        self.table().selector.spend_share(priority, time);
    }

    /// Whether the queue of the task, which may be stale, is paused.
    pub fn is_paused(&self, task: TaskId) -> bool {
        let table = self.table.borrow();
        table.find(task).is_some()
            && !table.selector.is_enabled(table.waiting_lane(task.index).queue())
    }

    /// How many tasks are queued in `queue`.
    pub fn depth(&self, queue: QueueId) -> usize {
        self.table.borrow().selector.depth(queue)
    }

    /// `unused` are queues that have been dropped, whose numbers are free again.
    pub fn add_queue(&self, priority: Priority, unused: Vec<QueueId>) -> QueueId {
        let selector = &mut self.table().selector;
        unused.into_iter().for_each(|queue| selector.remove_queue(queue));
        selector.add_queue(priority)
    }

    pub fn set_queue_priority(&self, queue: QueueId, priority: Priority) {
        self.note_change_to(priority);
        self.table().set_queue_priority(queue, priority);
    }

    pub fn set_queue_enabled(&self, queue: QueueId, is_enabled: bool) {
        self.table().set_queue_enabled(queue, is_enabled);
    }
}
