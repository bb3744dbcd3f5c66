//! Telling features of changes in a task's priority, and of its turns.
//!
//! An observer may change further priorities, along a chain of any length. So notifications wait in
//! a list, and are delivered with nothing borrowed. Only the runtime's own code may observe.

use std::any::Any;
use std::collections::VecDeque;
use std::mem::{replace, take};
use std::rc::Rc;

use super::{Job, checkpoint};
use crate::core::Core;
use crate::core::probe::Note;
use crate::performance::WaitReason;
use crate::sched::priority::Priority;
use crate::task::{Table, TaskId, wake};

/// What may have happened to a task's priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriorityUpdate {
    /// The task has lost no boost.
    Raised,
    Other,
}

/// A feature's view of one task. The task owns it until it ends.
pub trait Observer: Any {
    /// The task's priority, or the lowest in its subtree, may have changed.
    fn priority_changed(&self, core: &Core, task: TaskId, update: PriorityUpdate);

    /// The task's handle has set whether it keeps the loop alive.
    fn keep_alive_changed(&self, _: &Core, _keeps_alive: bool) {}

    /// What the task waits for, if this feature knows.
    fn wait_reason(&self) -> Option<WaitReason> {
        None
    }
}

/// Tells one of a task's `after_turn` callbacks from the others: an address, and a serial number.
pub type Tag = (usize, u64);

pub struct AfterTurn {
    tag: Tag,
    job: Box<dyn Job>,
    /// Whether it was added during a poll of the task, which therefore does not count.
    is_early: bool,
}

#[derive(Default)]
pub struct Notifications {
    /// The pending updates. Each has the task's new priority, if a boost has just raised it.
    pub(super) updates: VecDeque<(TaskId, PriorityUpdate, Option<Priority>)>,
    deferred: VecDeque<Box<dyn Job>>,
    is_flushing: bool,
}

pub fn observe(core: &Core, task: TaskId, observer: Rc<dyn Observer>) {
    let mut table = core.tasks().table();
    let node = table.node_mut(task.index());
    node.observers.push(observer);
    if let Some(queue) = &node.scope.queue {
        queue.observed.borrow_mut().insert(task.index());
    }
}

/// The observers of a task that has not ended.
pub fn observers(core: &Core, task: TaskId) -> Vec<Rc<dyn Observer>> {
    core.tasks().table().node(task.index()).map(|node| node.observers.clone()).unwrap_or_default()
}

/// Makes the next `flush` call `f`, after all pending updates and before any `after_turn` callback.
pub fn defer(core: &Core, f: impl FnOnce(&Core) + 'static) {
    core.tasks().table().notifications.deferred.push_front(checkpoint::job(core, f));
}

/// Wakes a future, and calls `f` after its next poll. If that poll cannot come, because the future
/// has ended or its queue is paused, the next `flush` calls `f` instead.
#[inline]
pub fn after_turn(core: &Core, task: TaskId, tag: Tag, f: impl FnOnce(&Core) + 'static) {
    wake::future(core, task.waker);
    let (mut table, job, index) = (core.tasks().table(), checkpoint::job(core, f), task.index());
    let is_live = table.find(task).is_some_and(|slot| slot.state.is_live_future());
    if !is_live {
        return table.notifications.deferred.push_back(job);
    }
    let slot = table.slot(index);
    slot.state.set_awaited(true);
    let (is_early, node) = (slot.body.is_none(), table.node_mut(index));
    node.after_turn.push_back(AfterTurn { tag, job, is_early });
    match &node.scope.queue {
        Some(queue) if queue.is_paused() => table.skip_turn(index),
        Some(queue) => _ = queue.awaiting_turn.borrow_mut().insert(index),
        None => {}
    }
}

/// Drops the running task's oldest `after_turn` callback if it has this tag. This only saves time, so any
/// other callback stays.
#[inline]
pub fn cancel_after_turn(core: &Core, index: u32, tag: Tag) {
    let mut table = core.tasks().table();
    let waiting = &mut table.node_mut(index).after_turn;
    if waiting.front().is_some_and(|oldest| oldest.tag == tag)
        && let Some(AfterTurn { job, .. }) = waiting.pop_front()
    {
        let is_awaited = !waiting.is_empty();
        table.slot(index).state.set_awaited(is_awaited);
        core.pool().discard(Box::into_pin(job));
    }
}

/// Calls the `after_turn` callbacks of a task whose poll has just returned `Pending`.
#[cold]
pub fn end_turn(core: &Core, index: u32) {
    let mut table = core.tasks().table();
    let mut waiting = take(&mut table.node_mut(index).after_turn);
    for _ in 0..waiting.len() {
        match waiting.pop_front() {
            Some(AfterTurn { job, is_early: false, .. }) => {
                table.notifications.deferred.push_back(job)
            }
            early => waiting.extend(early.map(|it| AfterTurn { is_early: false, ..it })),
        }
    }
    table.slot(index).state.set_awaited(!waiting.is_empty());
    table.node_mut(index).after_turn = waiting;
    drop(table);
    flush(core);
}

impl Table {
    /// Defers whatever awaits a turn that the task will not have soon.
    pub(super) fn skip_turn(&mut self, index: u32) {
        let due = take(&mut self.node_mut(index).after_turn);
        self.notifications.deferred.extend(due.into_iter().map(|it| it.job));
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
        drop(table);
        let observers = observers(core, task);
        if let Some(priority) = raised_to.filter(|_| core.probe().is_watching()) {
            core.probe().note(Note::Boosted(task, priority));
        }
        for observer in observers {
            observer.priority_changed(core, task, update);
        }
    }
    Some(())
}

fn deliver_deferred(core: &Core) -> Option<()> {
    let job = core.tasks().table().notifications.deferred.pop_front()?;
    job.run();
    Some(())
}
