//! What the rest of the runtime may ask of the task table, without borrowing it.

use std::any::Any;
use std::cell::{RefCell, RefMut};
use std::iter;
use std::rc::Rc;

use super::id::{TaskId, WakerId};
use super::table::Table;
use crate::core::keep_alive::KeepAliveCount;
use crate::sched::priority::Priority;
use crate::sched::selector::{Age, Pick, PriorityMask, StarvationLimit};
use crate::sched::{Queue, Scope};
use crate::util::Location;
use crate::util::instant::Instant;

pub struct Tasks {
    table: RefCell<Table>,
    limit: usize,
    starvation_limit: StarvationLimit,
}

/// The whole table.
impl Tasks {
    pub fn new(starvation_limit: StarvationLimit, limit: usize, liveness: KeepAliveCount) -> Tasks {
        let table = RefCell::new(Table::new(starvation_limit, liveness));
        Tasks { table, limit, starvation_limit }
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn table(&self) -> RefMut<'_, Table> {
        #[cfg(target_family = "wasm")]
        crate::sched::slice_page::stop_skipping();
        self.table.borrow_mut()
    }

    #[inline]
    pub fn unfinished(&self) -> usize {
        self.table().len()
    }

    /// Whether adding a task would panic.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.unfinished() >= self.limit
    }

    #[inline(always)]
    #[track_caller]
    pub fn assert_room(&self) {
        assert!(!self.is_full(), "frameloop: a loop holds at most {} tasks", self.limit);
    }

    pub fn starvation_limit(&self) -> StarvationLimit {
        self.starvation_limit
    }
}

/// The order among tasks.
impl Tasks {
    /// Chooses the task that should run next, if `mask` allows any. It must then be run.
    #[inline(always)]
    pub fn pick(&self, mask: PriorityMask, now: Instant) -> Option<Pick> {
        self.table().selector.pop(mask, now)
    }

    /// Chooses the oldest task of `queue`, paused or not, if it is older than `fence`.
    pub fn pick_from(&self, queue: &Queue, fence: Age) -> Option<Pick> {
        self.table().selector.pop_from(queue.id(), fence)
    }

    /// Chooses a task out of turn, if it is queued.
    pub fn pick_if_queued(&self, task: TaskId) -> Option<Pick> {
        let (mut table, task) = (self.table(), task.index());
        let priority = table.selector.priority(table.waiting_lane(task).queue());
        Some(Pick { task, age: table.dequeue(task)?, priority, is_on_share: false })
    }

    #[inline]
    pub fn has_runnable(&self, mask: PriorityMask) -> bool {
        self.table().selector.has_runnable(mask)
    }

    #[inline]
    pub fn has_runnable_above(&self, priority: Priority) -> bool {
        self.table().selector.has_runnable_above(priority)
    }

    pub fn top_priority(&self) -> Option<Priority> {
        self.table().selector.top_priority()
    }

    /// The age of the oldest task of the highest priority that `mask` allows.
    pub fn next_age(&self, mask: PriorityMask) -> Option<Age> {
        self.table().selector.next_age(mask)
    }

    /// An age that every task queued so far is older than, and no later one.
    pub fn fence(&self, now: Instant) -> Age {
        self.table().selector.new_age(now)
    }

    /// How many of the queue's tasks are queued.
    pub fn depth(&self, queue: &Queue) -> usize {
        let table = self.table();
        queue.run_queues().map(|id| table.selector.depth(id)).sum()
    }
}

/// One task. It must not have ended, unless the method's comment or an `Option` allows for that.
impl Tasks {
    /// Whether the task is a future that has neither ended nor been aborted.
    pub fn is_live_future(&self, task: TaskId) -> bool {
        self.table().find(task).is_some_and(|slot| slot.state.is_live_future())
    }

    #[inline]
    pub fn id_at(&self, index: u32) -> TaskId {
        self.table().slot(index).id(index)
    }

    pub fn resolve(&self, waker: WakerId) -> Option<TaskId> {
        self.table().resolve(waker)
    }

    #[inline]
    pub fn location(&self, task: TaskId) -> Location {
        self.table().slot(task.index()).location
    }

    pub fn name(&self, task: TaskId) -> Option<Rc<str>> {
        self.table().node(task.index())?.name.clone()
    }

    #[inline(always)]
    pub fn scope(&self, task: TaskId) -> Scope {
        self.table().scope(task.index())
    }

    /// The priority at which the task runs.
    #[inline(always)]
    pub fn priority(&self, task: TaskId) -> Option<Priority> {
        let table = self.table();
        Some(match table.find(task)?.plain_lane() {
            Some(lane) => lane.built_in_priority(),
            None => table.priority(task.index()),
        })
    }

    /// Whether the task waits for its queue to be resumed. It may have ended.
    pub fn is_paused(&self, task: TaskId) -> bool {
        let table = self.table();
        table.find(task).is_some()
            && !table.selector.is_enabled(table.waiting_lane(task.index()).queue())
    }

    pub fn keeps_alive(&self, task: TaskId) -> bool {
        self.table().slot(task.index()).state.keeps_alive()
    }

    #[inline]
    pub fn set_keep_alive(&self, task: TaskId, keeps_alive: bool) {
        self.table().set_keep_alive(task.index(), keeps_alive);
    }

    /// Like `set_keep_alive`, and also for the children of the task's groups, at any depth.
    pub fn set_keep_alive_with_groups(&self, task: TaskId, keeps_alive: bool) {
        let mut table = self.table();
        for index in iter::once(task.index()).chain(table.group_children(task.index())) {
            table.set_keep_alive(index, keeps_alive);
            table.node_mut(index).children_keep_alive = keeps_alive;
        }
    }

    pub fn children_keep_alive(&self, task: TaskId) -> bool {
        self.table().node(task.index()).is_none_or(|node| node.children_keep_alive)
    }

    /// Keeps `value` until the task ends.
    pub fn attach(&self, task: TaskId, value: impl Any) {
        self.table().node_mut(task.index()).attachments.push(Box::new(value));
    }

    /// The first `T` that was attached to the task.
    pub fn attachment<T: Any + Clone>(&self, task: TaskId) -> Option<T> {
        let table = self.table();
        table.node(task.index())?.attachments.iter().find_map(|value| value.downcast_ref().cloned())
    }

    /// The task that `task` is a proxy for, however indirectly, or else itself.
    #[inline]
    pub fn owner(&self, task: TaskId) -> TaskId {
        let index = self.table().owner(task.index());
        self.id_at(index)
    }
}
