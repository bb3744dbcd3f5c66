//! One loop's holders of a lock and waiters for it, and the boosts that follow from them.
//!
//! Any thread may record a change here. Only the loop's own thread can act on it, by a review.
//! Holders are sorted by how low they run, so a waiter costs time only for those that it raises.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::replace;
use std::ops::Bound;

use super::owner::{LockOwner, Urgency};
use crate::core::Core;
use crate::sched::priority::Priority;
use crate::sched::{PriorityUpdate, priority_control};
use crate::task::TaskId;

/// What one task holds.
struct Holding {
    permits: usize,
    /// The least urgent priority in the task's subtree, as of its last review.
    lowest: Priority,
    boost: Option<Priority>,
}

#[derive(Default)]
pub struct Ledger {
    /// How many wait at each priority: at their own, and by a boost.
    waiting: [[usize; 2]; Priority::COUNT],
    /// The slots of the waiters, by task.
    waiters: BTreeSet<(TaskId, usize)>,
    holdings: BTreeMap<LockOwner, Holding>,
    by_lowest: [BTreeSet<LockOwner>; Priority::COUNT],
    /// The priority that holders are raised to.
    boost: Option<Priority>,
    /// While this holds, nobody is raised, so as to find out what the boost rests on.
    pub is_suspended: bool,
    /// Whether a waiter may have lost support since the last review.
    has_loss: bool,
    unreviewed: Vec<LockOwner>,
    /// The boosts of tasks that have given up their last permit.
    withdrawn: Vec<(TaskId, Priority)>,
}

/// Recording changes.
impl Ledger {
    pub fn add_waiter(&mut self, slot: usize, owner: Option<LockOwner>, urgency: Urgency) {
        self.waiting[urgency.priority.rank()][usize::from(urgency.is_boosted)] += 1;
        self.waiters.extend(owner.map(|owner| (owner.task, slot)));
    }

    pub fn remove_waiter(&mut self, slot: usize, owner: Option<LockOwner>, urgency: Urgency) {
        self.waiting[urgency.priority.rank()][usize::from(urgency.is_boosted)] -= 1;
        if let Some(owner) = owner {
            self.waiters.remove(&(owner.task, slot));
        }
    }

    pub fn note_update(&mut self, update: PriorityUpdate) {
        self.has_loss |= update == PriorityUpdate::Other && self.boost.is_some();
    }

    pub fn add_permits(&mut self, owner: LockOwner, permits: usize) {
        let holding = self.holdings.entry(owner).or_insert_with(|| {
            self.unreviewed.push(owner);
            Holding { permits: 0, lowest: Priority::Control, boost: None }
        });
        holding.permits += permits;
    }

    pub fn remove_permit(&mut self, owner: LockOwner) {
        // A proxy that has ended has left its permits to the outer task.
        let owner = if self.holdings.contains_key(&owner) { owner } else { owner.to_outer() };
        let Some(holding) = self.holdings.get_mut(&owner) else { return };
        holding.permits -= 1;
        if holding.permits == 0 {
            self.remove_holding(owner);
        }
    }

    /// Has the next review look at a task whose subtree has changed, or which has ended.
    pub fn note_change_of(&mut self, task: TaskId) {
        let owners: Vec<_> = self.owners_in(task).collect();
        self.unreviewed.extend(owners);
    }

    fn remove_holding(&mut self, owner: LockOwner) -> usize {
        let Some(holding) = self.holdings.remove(&owner) else { return 0 };
        self.by_lowest[holding.lowest.rank()].remove(&owner);
        self.withdrawn.extend(holding.boost.map(|boost| (owner.task, boost)));
        holding.permits
    }
}

/// Questions.
impl Ledger {
    pub fn waiters_in(&self, task: TaskId) -> impl Iterator<Item = usize> {
        self.waiters.range((task, 0)..=(task, usize::MAX)).map(|&(_, slot)| slot)
    }

    pub fn involves(&self, task: TaskId) -> bool {
        self.waiters_in(task).next().is_some() || self.owners_in(task).next().is_some()
    }

    pub fn needs_review(&self) -> bool {
        let wanted = self.wanted();
        // Holders that a boost would not raise need not hear of it.
        let changes_a_holder = Priority::most_urgent([wanted, self.boost]).is_some_and(|boost| {
            self.by_lowest[boost.rank() + 1..].iter().any(|owners| !owners.is_empty())
        });
        (wanted != self.boost || self.has_loss) && changes_a_holder
            || !(self.unreviewed.is_empty() && self.withdrawn.is_empty())
    }

    fn owners_in(&self, task: TaskId) -> impl Iterator<Item = LockOwner> {
        let first = Bound::Included(LockOwner::least_of(task));
        let owners = self.holdings.range((first, Bound::Unbounded)).map(|(&owner, _)| owner);
        owners.take_while(move |owner| owner.task == task)
    }

    fn wanted(&self) -> Option<Priority> {
        let is_waiting = |priority: &Priority| self.waiting[priority.rank()] != [0, 0];
        Priority::ALL.into_iter().find(is_waiting).filter(|_| !self.is_suspended)
    }
}

/// Reviews, which run inside the ledger's loop.
impl Ledger {
    /// Brings the boosts up to date, and passes each new holder to `observe`. Returns whether the
    /// ledger has just been suspended, which the caller must undo once that has had its effect.
    ///
    /// Tasks that wait for each other in a cycle would keep a boost going after its waiter has left.
    /// So a boost that has lost some support, and now rests only on other boosts, is first taken
    /// away altogether.
    pub fn review(&mut self, core: &Core, mut observe: impl FnMut(TaskId)) -> bool {
        let rests_on_boosts = self.wanted().is_some_and(|top| self.waiting[top.rank()][0] == 0);
        let suspends = replace(&mut self.has_loss, false) && rests_on_boosts;
        self.is_suspended |= suspends;
        let wanted = self.wanted();
        let old = replace(&mut self.boost, wanted);
        if let Some(boost) = Priority::most_urgent([old, wanted]).filter(|_| old != wanted) {
            self.unreviewed.extend(self.by_lowest[boost.rank() + 1..].iter().flatten());
        }
        while let Some(owner) = self.unreviewed.pop() {
            self.review_holding(core, owner, &mut observe);
        }
        for (task, boost) in self.withdrawn.drain(..) {
            priority_control::exchange_boost(core, task, Some(boost), None);
        }
        suspends
    }

    fn review_holding(&mut self, core: &Core, owner: LockOwner, observe: impl FnOnce(TaskId)) {
        let Some(holding) = self.holdings.get_mut(&owner) else { return };
        let lowest = core.tasks().table().lowest_priority(owner.task);
        if lowest.is_none() && owner.task != owner.outer {
            let permits = self.remove_holding(owner);
            return self.add_permits(owner.to_outer(), permits);
        }
        if lowest.is_some() {
            observe(owner.task);
        }
        // Nothing can raise a task that has ended, or one at `Control`, so those are not listed.
        let lowest = lowest.unwrap_or(Priority::Control);
        let old = replace(&mut holding.lowest, lowest);
        if old != lowest {
            self.by_lowest[old.rank()].remove(&owner);
            self.by_lowest[lowest.rank()].insert(owner);
        }
        let boost = self.boost.filter(|boost| boost.outranks(lowest));
        priority_control::exchange_boost(
            core,
            owner.task,
            replace(&mut holding.boost, boost),
            boost,
        );
    }
}
