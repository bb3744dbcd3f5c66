//! Telling features of changes in a task's priority, and of its turns.
//!
//! An observer may change further priorities, along a chain of any length. So notifications wait in
//! a list, and are delivered with nothing borrowed. Only the runtime's own code may observe.

use std::collections::VecDeque;
use std::mem::{replace, take};
use std::rc::Rc;

use crate::core::Core;
use crate::core::probe::Note;
use crate::sched::priority::Priority;
use crate::task::{Table, TaskId, wake};

/// What may have happened to a task's priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriorityUpdate {
    /// The task has lost no boost.
    Raised,
    Other,
}

pub type Observer = Rc<dyn Fn(&Core, PriorityUpdate)>;
pub type Callback = Box<dyn FnOnce(&Core)>;

#[derive(Default)]
pub struct Notifications {
    /// The pending updates. Each has the task's new priority, if a boost has just raised it.
    pub(super) updates: VecDeque<(TaskId, PriorityUpdate, Option<Priority>)>,
    deferred: VecDeque<Callback>,
    is_flushing: bool,
}

/// Calls `observer` whenever the task's priority, or the lowest in its subtree, may have changed.
pub fn observe(core: &Core, task: TaskId, observer: impl Fn(&Core, PriorityUpdate) + 'static) {
    let mut table = core.tasks().table();
    let node = table.node_mut(task.index());
    node.observers.push(Rc::new(observer));
    if let Some(queue) = &node.scope.queue {
        queue.observed.borrow_mut().insert(task.index());
    }
}

/// Makes the next `flush` call `f`, after all pending updates and before any `after_turn` callback.
pub fn defer(core: &Core, f: impl FnOnce(&Core) + 'static) {
    core.tasks().table().notifications.deferred.push_front(Box::new(f));
}

/// Wakes a future, and calls `f` after its next poll. If that poll cannot come, because the future
/// has ended or its queue is paused, the next `flush` calls `f` instead.
pub fn after_turn(core: &Core, task: TaskId, f: impl FnOnce(&Core) + 'static) {
    if !core.tasks().is_live_future(task) || core.tasks().is_paused(task) {
        return core.tasks().table().notifications.deferred.push_back(Box::new(f));
    }
    wake::future(core, task.waker);
    let mut table = core.tasks().table();
    let node = table.node_mut(task.index());
    node.after_turn.push(Box::new(f));
    if let Some(queue) = &node.scope.queue {
        queue.awaiting_turn.borrow_mut().insert(task.index());
    }
}

/// What awaits the poll that is about to begin.
#[must_use]
pub struct AfterTurn(Vec<Callback>);

#[inline(always)]
pub fn begin_turn(core: &Core, task: TaskId) -> AfterTurn {
    let mut table = core.tasks().table();
    let is_awaited = table.node(task.index()).is_some_and(|node| !node.after_turn.is_empty());
    AfterTurn(if is_awaited { table.take_after_turn(task.index()) } else { Vec::new() })
}

impl AfterTurn {
    #[inline(always)]
    pub fn call(self, core: &Core) {
        if !self.0.is_empty() {
            for callback in self.0 {
                callback(core);
            }
        }
    }
}

impl Table {
    /// Defers whatever awaits a turn that the task will not have soon.
    pub(super) fn end_turn(&mut self, index: u32) {
        let due = self.take_after_turn(index);
        self.notifications.deferred.extend(due);
    }

    fn take_after_turn(&mut self, index: u32) -> Vec<Callback> {
        let node = self.node_mut(index);
        if let Some(queue) = &node.scope.queue {
            queue.awaiting_turn.borrow_mut().remove(&index);
        }
        take(&mut node.after_turn)
    }
}

/// Delivers the notifications that wait, unless a call further up the stack is doing so.
#[inline]
pub fn flush(core: &Core) {
    let mut table = core.tasks().table();
    let Notifications { updates, deferred, is_flushing } = &mut table.notifications;
    if !(updates.is_empty() && deferred.is_empty() || replace(is_flushing, true)) {
        drop(table);
        while deliver_update(core).or_else(|| deliver_deferred(core)).is_some() {}
        core.tasks().table().notifications.is_flushing = false;
    }
}

#[inline(never)]
fn deliver_update(core: &Core) -> Option<()> {
    let mut table = core.tasks().table();
    let (task, update, raised_to) = table.notifications.updates.pop_front()?;
    if table.find(task).is_some() {
        let observers = table.node_mut(task.index()).observers.clone();
        drop(table);
        if let Some(priority) = raised_to.filter(|_| core.probe().is_watching()) {
            core.probe().note(Note::Boosted(task, priority));
        }
        for observer in observers {
            observer(core, update);
        }
    }
    Some(())
}

fn deliver_deferred(core: &Core) -> Option<()> {
    let callback = core.tasks().table().notifications.deferred.pop_front()?;
    callback(core);
    Some(())
}
