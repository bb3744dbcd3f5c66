//! One loop's holders of a lock and waiters for it, and the boosts that follow from them.
//!
//! Any thread may record a change here. Only the loop's own thread can act on it, by a review.
//! Holders are sorted by how low they run, so a waiter costs time only for those that it raises.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::mem::{replace, take};

use super::owner::{LockOwner, Urgency};
use crate::core::Core;
use crate::sched::priority::Priority;
use crate::sched::{PriorityUpdate, priority_control};
use crate::task::TaskId;
use crate::util::mostly_sorted::MostlySorted;

/// One task's use of the lock. It stays between uses, for as long as the task is observed.
#[derive(Default)]
struct User {
    /// The slots of the task's waiters.
    waiters: MostlySorted<usize, ()>,
    guards: usize,
    /// The least urgent priority in the task's subtree. It is known only while the task is observed.
    lowest: Option<Priority>,
    /// The priority under which the task is listed in `Ledger::raisable`.
    listed_at: Option<Priority>,
    boost: Option<Priority>,
    outer: Outer,
}

/// The task that keeps a proxy's permits once the proxy has ended.
#[derive(Clone, Copy, Default)]
enum Outer {
    #[default]
    None,
    Pending(TaskId),
    /// The proxy has ended, so its permits are counted for this task too.
    Inherited(TaskId),
}

#[derive(Default)]
pub struct Ledger {
    users: HashMap<TaskId, User, BuildHasherDefault<IdHasher>>,
    /// How many wait at each priority: at their own, and by a boost.
    waiting: [[usize; 2]; Priority::COUNT],
    /// The most urgent priority that has ever waited.
    ceiling: Option<Priority>,
    /// The holders that run below the ceiling, by their lowest priority.
    raisable: [BTreeSet<TaskId>; Priority::COUNT],
    raisable_count: usize,
    /// The priority that holders are raised to.
    boost: Option<Priority>,
    /// While this is set, no holder is boosted, which shows whether the boost depends only on
    /// itself.
    pub is_suspended: bool,
    /// Whether a waiter may have left or lost a boost since the last review.
    has_loss: bool,
    unreviewed: Vec<TaskId>,
    /// Whether another thread has asked the loop for a review.
    pub is_review_requested: bool,
}

/// Recording changes.
impl Ledger {
    pub fn add_waiter(&mut self, slot: usize, (task, urgency): (Option<TaskId>, Urgency)) {
        self.waiting[urgency.priority.rank()][usize::from(urgency.is_boosted)] += 1;
        if self.ceiling.is_none_or(|ceiling| urgency.priority.outranks(ceiling)) {
            self.ceiling = Some(urgency.priority);
            self.unreviewed.extend(self.users.keys());
            self.unreviewed.sort_unstable();
        }
        if let Some(task) = task {
            self.update(task, |user| user.waiters.insert(slot, ()));
        }
    }

    pub fn remove_waiter(&mut self, slot: usize, (task, urgency): (Option<TaskId>, Urgency)) {
        self.waiting[urgency.priority.rank()][usize::from(urgency.is_boosted)] -= 1;
        if let Some(task) = task {
            self.update(task, |user| _ = user.waiters.remove(slot));
        }
    }

    pub fn note_update(&mut self, update: PriorityUpdate) {
        self.has_loss |= update == PriorityUpdate::Other && self.raisable_count > 0;
    }

    /// Counts `change` more guards for `owner`.
    pub fn count_holding(&mut self, LockOwner { task, outer, .. }: LockOwner, change: isize) {
        let heir = self.update(task, |user| {
            user.guards = user.guards.wrapping_add_signed(change);
            match user.outer {
                Outer::Inherited(heir) => return Some(heir),
                _ if outer != task => user.outer = Outer::Pending(outer),
                _ => {}
            }
            None
        });
        if let Some(heir) = heir {
            self.update(heir, |user| user.guards = user.guards.wrapping_add_signed(change));
        }
    }

    /// Makes the next review check a task whose subtree has changed, or which has ended.
    pub fn note_change_of(&mut self, task: TaskId) {
        self.unreviewed.push(task);
    }

    /// Forgets a task that neither holds nor waits. Returns whether it did.
    pub fn forget_if_idle(&mut self, task: TaskId) -> bool {
        let is_idle = self.users.get(&task).is_none_or(|user| {
            user.guards == 0 && user.waiters.is_empty() && user.listed_at.is_none()
        });
        if is_idle {
            self.users.remove(&task);
        }
        is_idle
    }

    /// Changes a task's record. A task that is observed, and that no waiter has ever outranked,
    /// needs no review.
    #[inline]
    fn update<R>(&mut self, task: TaskId, change: impl FnOnce(&mut User) -> R) -> R {
        let user = self.users.entry(task).or_default();
        let result = change(user);
        if user.lowest.is_none() || user.listed_at != user.place(self.ceiling) {
            self.unreviewed.push(task);
        }
        result
    }
}

impl User {
    fn place(&self, ceiling: Option<Priority>) -> Option<Priority> {
        self.lowest.filter(|&own| self.guards > 0 && ceiling.is_some_and(|top| top.outranks(own)))
    }
}

/// Queries.
impl Ledger {
    pub fn waiters_in(&self, task: TaskId) -> impl Iterator<Item = usize> {
        self.users
            .get(&task)
            .into_iter()
            .flat_map(|user| user.waiters.iter())
            .map(|(slot, ())| slot)
    }

    #[inline]
    pub fn needs_review(&self) -> bool {
        !self.unreviewed.is_empty()
            || self.raisable_count > 0 && (self.has_loss || self.wanted() != self.boost)
    }

    fn wanted(&self) -> Option<Priority> {
        let is_waiting = |priority: &Priority| self.waiting[priority.rank()] != [0, 0];
        Priority::ALL.into_iter().find(is_waiting).filter(|_| !self.is_suspended)
    }
}

/// Reviews, which run inside the ledger's loop.
impl Ledger {
    /// Brings the boosts up to date, and passes each new user to `observe`. Returns whether the
    /// ledger has just been suspended, which the caller must undo once that has had its effect.
    ///
    /// Tasks that wait for each other in a cycle would keep boosting each other after the original
    /// waiter has left. So after a loss, a boost that comes only from boosted waiters is first
    /// withdrawn entirely.
    pub fn review(&mut self, core: &Core, observe: impl Fn(TaskId)) -> bool {
        let rests_on_boosts = self.wanted().is_some_and(|top| self.waiting[top.rank()][0] == 0);
        let suspends = take(&mut self.has_loss) && rests_on_boosts;
        self.is_suspended |= suspends;
        let wanted = self.wanted();
        let old = replace(&mut self.boost, wanted);
        if let Some(boost) = Priority::most_urgent([old, wanted]).filter(|_| old != wanted) {
            self.unreviewed.extend(self.raisable[boost.rank() + 1..].iter().flatten());
        }
        while let Some(task) = self.unreviewed.pop() {
            self.review_user(core, task, &observe);
        }
        suspends
    }

    fn review_user(&mut self, core: &Core, task: TaskId, observe: impl Fn(TaskId)) {
        let Some(user) = self.users.get_mut(&task) else { return };
        let lowest = core.tasks().table().lowest_priority(task);
        if replace(&mut user.lowest, lowest).is_none() && lowest.is_some() {
            observe(task);
        }
        let place = user.place(self.ceiling);
        if let Some(old) = replace(&mut user.listed_at, place).filter(|&old| Some(old) != place) {
            self.raisable_count -= usize::from(self.raisable[old.rank()].remove(&task));
        }
        if let Some(place) = place {
            self.raisable_count += usize::from(self.raisable[place.rank()].insert(task));
        }
        let boost = self.boost.filter(|boost| place.is_some_and(|own| boost.outranks(own)));
        priority_control::exchange_boost(core, task, replace(&mut user.boost, boost), boost);
        if lowest.is_none() {
            if let (Outer::Pending(heir), guards) = (user.outer, user.guards) {
                user.outer = Outer::Inherited(heir);
                self.update(heir, |heir| heir.guards += guards);
            }
            self.forget_if_idle(task);
        }
    }
}

/// Task ids are not chosen by an attacker, so one multiplication for each word is enough.
#[derive(Default)]
struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_u64(byte.into());
        }
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}
