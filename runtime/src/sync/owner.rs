//! Who holds a permit, or waits for one.

use std::num::NonZeroU64;

use crate::core::Core;
use crate::remote::OffLoop;
use crate::sched::priority::Priority;
use crate::sched::{Link, current};
use crate::task::{LoopId, Table, TaskId, WakerId};
use crate::util::sync::atomic::AtomicU64;
use crate::util::sync::atomic::Ordering::Relaxed;
use crate::util::sync::const_unless_loom;

/// A task that can inherit a priority through a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LockOwner {
    pub task: TaskId,
    /// The task that keeps the permit if `task` is a wrapper's proxy and ends first.
    pub outer: TaskId,
    pub loop_id: LoopId,
}

impl LockOwner {
    #[inline]
    pub fn running(core: Option<&Core>) -> Option<LockOwner> {
        core.map_or_else(LockOwner::off_loop, LockOwner::in_loop)
    }

    #[inline]
    fn in_loop(core: &Core) -> Option<LockOwner> {
        let task = core.running().task()?;
        let outer = if core.running().is_in_proxy() { core.tasks().owner(task) } else { task };
        Some(LockOwner { task, outer, loop_id: core.id() })
    }

    #[cold]
    fn off_loop() -> Option<LockOwner> {
        let off_loop = OffLoop::current()?;
        off_loop.task.map(|task| LockOwner { task, outer: task, loop_id: off_loop.remote.id() })
    }
}

/// A `LockOwner` that another thread may read while it is being written. Such a read gives the ids
/// of no live task, or the right ones.
pub struct OwnerCell {
    loop_id: AtomicU64,
    /// The `WakerId` and generation of `task`, and of `outer` if that may differ. A generation of zero
    /// means none.
    tasks: [[AtomicU64; 2]; 2],
}

impl OwnerCell {
    const_unless_loom! {
        pub fn new() -> OwnerCell {
            let task = [AtomicU64::new(0), AtomicU64::new(0)];
            let outer = [AtomicU64::new(0), AtomicU64::new(0)];
            OwnerCell { loop_id: AtomicU64::new(0), tasks: [task, outer] }
        }
    }

    /// Stores the running task, if there is one. The cell must be clear.
    #[inline]
    pub fn set_running(&self, core: Option<&Core>) {
        let Some(core) = core.filter(|core| !core.running().is_in_proxy()) else {
            return self.set_indirect(core);
        };
        if let Some(task) = core.running().task() {
            self.loop_id.store(core.id().0, Relaxed);
            store_task(&self.tasks[0], task);
        }
    }

    /// Like `set_running`, for offloaded code and for a wrapper's part.
    #[cold]
    fn set_indirect(&self, core: Option<&Core>) {
        if let Some(LockOwner { task, outer, loop_id }) = LockOwner::running(core) {
            self.loop_id.store(loop_id.0, Relaxed);
            store_task(&self.tasks[0], task);
            store_task(&self.tasks[1], outer);
        }
    }

    #[inline]
    pub fn clear(&self) {
        for [_, generation] in &self.tasks {
            generation.store(0, Relaxed);
        }
    }

    pub fn get(&self) -> Option<LockOwner> {
        let [task, outer] = self.tasks.each_ref().map(|[waker, generation]| {
            let generation = NonZeroU64::new(generation.load(Relaxed))?;
            Some(TaskId { waker: WakerId(waker.load(Relaxed) as usize), generation })
        });
        let loop_id = LoopId(self.loop_id.load(Relaxed));
        Some(LockOwner { task: task?, outer: outer.or(task)?, loop_id })
    }
}

#[inline]
fn store_task([waker, generation]: &[AtomicU64; 2], task: TaskId) {
    waker.store(task.waker.0 as u64, Relaxed);
    generation.store(task.generation.get(), Relaxed);
}

/// How urgent a waiter is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Urgency {
    pub priority: Priority,
    pub is_boosted: bool,
}

impl Urgency {
    /// The task must not have ended.
    #[inline]
    pub fn of(table: &Table, task: TaskId) -> Urgency {
        let is_boosted = table.node(task.index()).is_some_and(|node| node.raised_to().is_some());
        Urgency { priority: table.priority(task.index()), is_boosted }
    }

    fn at(priority: Priority) -> Urgency {
        Urgency { priority, is_boosted: false }
    }
}

/// The code that polls a lock's future.
pub struct Waiter {
    pub owner: Option<LockOwner>,
    pub urgency: Urgency,
    /// Whether a poll of the owner's task reaches this code. Another executor may come between.
    pub is_polled_by_owner: bool,
}

impl Waiter {
    #[inline]
    pub fn running(core: Option<&Core>) -> Waiter {
        let Some(core) = core else { return Waiter::off_loop() };
        let owner = LockOwner::in_loop(core);
        let urgency = match current::task(core) {
            Some(task) => Urgency::of(&core.tasks().table(), task),
            None => Urgency::at(current::priority(core)),
        };
        let is_polled_by_owner = owner.is_some_and(|LockOwner { outer, .. }| {
            let table = core.tasks().table();
            table.node(outer.index()).is_none_or(|node| node.link != Link::Proxy(None))
        });
        Waiter { owner, urgency, is_polled_by_owner }
    }

    #[cold]
    fn off_loop() -> Waiter {
        let urgency = Urgency::at(OffLoop::current().map(|it| it.priority).unwrap_or_default());
        Waiter { owner: LockOwner::off_loop(), urgency, is_polled_by_owner: false }
    }
}
