//! The tasks that use a lock, and the boosts that its holders are due. Each loop has a ledger.
//!
//! Any thread may record a change here. Only the loop's own thread can act on it, by a review.
//! Holders are listed by how low they run, so a waiter costs time only for those that it raises.

use std::mem::{replace, take};

use slab::Slab;

use super::owner::{LockOwner, Urgency};
use super::state::Key;
use crate::core::Core;
use crate::sched::priority::Priority;
use crate::sched::priority_control;
use crate::sched::selector::WaitQueue;
use crate::task::{LoopId, TaskId};
use crate::util::id_map::IdMap;
use crate::util::mostly_sorted::MostlySorted;

/// Names a user by its ledger's index and its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct UserKey(u32, u32);

/// One task's use of the lock. It stays between uses, for as long as the task is observed.
struct User {
    task: TaskId,
    /// How many requests the task has, and those that are in line, by age.
    requests: usize,
    waiters: MostlySorted<u64, Key>,
    /// How many of its requests, and of those that it has inherited, have permits.
    holdings: usize,
    is_observed: bool,
    lowest: Lowest,
    boost: Option<Priority>,
    heir: Heir,
    /// The list that the user is in, and its position there.
    place: Option<(usize, usize)>,
}

/// The least urgent priority in a task's subtree.
#[derive(Clone, Copy, PartialEq)]
enum Lowest {
    Unknown,
    Known(Priority),
    TaskEnded,
}

/// The task that keeps a proxy's permits once the proxy has ended.
#[derive(Clone, Copy)]
enum Heir {
    None,
    Pending(TaskId),
    /// The proxy has ended, so its holdings are counted for this task too.
    Counted(TaskId),
}

/// The index of the list of users that need a review. Those before it are holders, by rank.
const UNREVIEWED: usize = Priority::COUNT;

pub struct Ledger {
    pub loop_id: LoopId,
    users: Slab<User>,
    by_task: IdMap<TaskId, u32>,
    lists: [Vec<u32>; UNREVIEWED + 1],
    /// The priority that holders are raised to, and how many users have a boost.
    boost: Option<Priority>,
    boosted_users: usize,
    /// How many of this loop's waiters have each priority only by a boost.
    boosted_waiters: [usize; Priority::COUNT],
    /// Tasks that wait for each other in a cycle would keep boosting each other after the original
    /// waiter has left. So after a loss, a boost that comes only from this loop's boosted waiters is
    /// suspended, until the loop has withdrawn it entirely.
    pub is_suspended: bool,
    /// Whether another thread has asked the loop for a review.
    pub is_review_requested: bool,
}

#[derive(Default)]
pub struct Ledgers(Vec<Ledger>);

/// Recording changes. A request that has no task has no user.
impl Ledgers {
    #[inline(always)]
    pub fn add_request(&mut self, owner: Option<&LockOwner>) -> Option<UserKey> {
        let LockOwner { task, outer, loop_id } = *owner?;
        let index = self.0.iter().position(|ledger| ledger.loop_id == loop_id);
        let index = index.unwrap_or_else(|| self.open(loop_id));
        let ledger = &mut self.0[index];
        let key = ledger.user_of(task);
        let user = &mut ledger.users[key as usize];
        user.requests += 1;
        user.set_heir(outer);
        if user.lowest == Lowest::Unknown {
            ledger.file(key);
        }
        Some(UserKey(index as u32, key))
    }

    #[inline]
    pub fn remove_request(&mut self, user: Option<UserKey>) {
        let Some(UserKey(ledger, key)) = user else { return };
        let ledger = &mut self.0[ledger as usize];
        let user = &mut ledger.users[key as usize];
        user.requests -= 1;
        if !user.is_observed {
            ledger.file(key);
        }
    }

    /// Returns whether `user` is that of `owner`. If so it notes the heir, since a proxy can move.
    #[inline]
    pub fn confirm(&mut self, user: Option<UserKey>, owner: Option<&LockOwner>) -> bool {
        let (Some(UserKey(ledger, key)), Some(owner)) = (user, owner) else {
            return user.is_none() && owner.is_none();
        };
        let Ledger { loop_id, users, .. } = &mut self.0[ledger as usize];
        let user = &mut users[key as usize];
        let is_same = (*loop_id, user.task) == (owner.loop_id, owner.task);
        if is_same {
            user.set_heir(owner.outer);
        }
        is_same
    }

    #[inline]
    pub fn count_holding(&mut self, user: Option<UserKey>, change: isize) {
        if let Some(UserKey(ledger, user)) = user {
            self.0[ledger as usize].count_holding(user, change);
        }
    }

    #[inline(always)]
    pub fn add_waiter(&mut self, user: Option<UserKey>, urgency: Urgency, age: u64, key: Key) {
        if let Some(UserKey(ledger, user)) = user {
            let ledger = &mut self.0[ledger as usize];
            ledger.users[user as usize].waiters.insert(age, key);
            ledger.boosted_waiters[urgency.priority.rank()] += usize::from(urgency.is_boosted);
        }
    }

    #[inline]
    pub fn remove_waiter(&mut self, user: Option<UserKey>, urgency: Urgency, age: u64) {
        if let Some(UserKey(ledger, user)) = user {
            let ledger = &mut self.0[ledger as usize];
            ledger.users[user as usize].waiters.remove(age);
            ledger.boosted_waiters[urgency.priority.rank()] -= usize::from(urgency.is_boosted);
        }
    }

    /// Works out each ledger's boost. Returns whether any of them needs a review.
    #[inline(always)]
    pub fn follow(&mut self, line: &WaitQueue<Key>, has_loss: bool) -> bool {
        let (top, mut needs_review) = (line.top_priority(), false);
        for ledger in &mut self.0 {
            if has_loss
                && ledger.boosted_users > 0
                && let Some(top) = top
            {
                ledger.is_suspended |= ledger.boosted_waiters[top.rank()] == line.len_at(top);
            }
            let boost = top.filter(|_| !ledger.is_suspended);
            if boost != ledger.boost {
                ledger.set_boost(boost);
            }
            needs_review |= ledger.needs_review();
        }
        needs_review
    }

    /// Keys hold the indexes of ledgers, so one that has no users is reused and never removed.
    #[cold]
    fn open(&mut self, loop_id: LoopId) -> usize {
        let ledger = Ledger {
            loop_id,
            users: Slab::new(),
            by_task: IdMap::default(),
            lists: Default::default(),
            boost: None,
            boosted_users: 0,
            boosted_waiters: Default::default(),
            is_suspended: false,
            is_review_requested: false,
        };
        match self.0.iter().position(|ledger| ledger.users.is_empty()) {
            Some(index) => {
                self.0[index] = ledger;
                index
            }
            None => {
                self.0.push(ledger);
                self.0.len() - 1
            }
        }
    }
}

/// Queries.
impl Ledgers {
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Ledger> {
        self.0.iter_mut()
    }

    pub fn of(&mut self, loop_id: LoopId) -> Option<&mut Ledger> {
        self.iter_mut().find(|ledger| ledger.loop_id == loop_id)
    }

    pub fn boosted_waiters(&self, priority: Priority) -> usize {
        self.0.iter().map(|ledger| ledger.boosted_waiters[priority.rank()]).sum()
    }

    #[inline]
    pub fn task_of(&self, UserKey(ledger, user): UserKey) -> (LoopId, TaskId) {
        let ledger = &self.0[ledger as usize];
        (ledger.loop_id, ledger.users[user as usize].task)
    }
}

impl Ledger {
    pub fn waiters_in(&self, task: TaskId) -> Vec<Key> {
        let user = self.by_task.get(&task).map(|&user| &self.users[user as usize]);
        user.into_iter().flat_map(|user| user.waiters.iter()).map(|(_, key)| key).collect()
    }

    /// Makes the next review check a task whose subtree has changed.
    pub fn note_change_of(&mut self, task: TaskId) {
        if let Some(&user) = self.by_task.get(&task) {
            self.users[user as usize].lowest = Lowest::Unknown;
            self.file(user);
        }
    }

    /// Notes that a task has ended, or that the lock will not be told of its changes any more.
    pub fn stop_observing(&mut self, task: TaskId) {
        if let Some(&user) = self.by_task.get(&task) {
            self.users[user as usize].is_observed = false;
            self.note_change_of(task);
        }
    }

    pub fn is_in_use_by(&self, task: TaskId) -> bool {
        self.by_task.get(&task).is_some_and(|&user| !self.users[user as usize].is_idle())
    }

    /// While nobody waits and nobody is boosted, the loop need not know of the lock's users.
    #[inline]
    pub fn needs_review(&self) -> bool {
        self.is_suspended
            || !self.lists[UNREVIEWED].is_empty()
                && (self.boost.is_some() || self.boosted_users > 0)
    }

    /// Brings the boosts up to date, inside the ledger's loop. Passes each new user to `observe`.
    pub fn review(&mut self, core: &Core, observe: impl Fn(TaskId)) {
        while let Some(&key) = self.lists[UNREVIEWED].last() {
            let user = &mut self.users[key as usize];
            let lowest = core.tasks().table().lowest_priority(user.task);
            user.lowest = lowest.map_or(Lowest::TaskEnded, Lowest::Known);
            if !replace(&mut user.is_observed, lowest.is_some()) && lowest.is_some() {
                observe(user.task);
            }
            let new = user.due(self.boost);
            let old = replace(&mut user.boost, new);
            self.boosted_users += usize::from(new.is_some());
            self.boosted_users -= usize::from(old.is_some());
            priority_control::exchange_boost(core, user.task, old, new);
            if let (Heir::Pending(heir), None, holdings) = (user.heir, lowest, user.holdings) {
                user.heir = Heir::Counted(heir);
                self.count_for_heir(heir, holdings as isize);
            }
            self.file(key);
        }
    }

    #[inline(never)]
    fn set_boost(&mut self, new: Option<Priority>) {
        let old = replace(&mut self.boost, new);
        let Some(highest) = Priority::most_urgent([old, new]) else { return };
        for rank in highest.rank() + 1..UNREVIEWED {
            for user in take(&mut self.lists[rank]) {
                self.users[user as usize].place = None;
                self.file(user);
            }
        }
    }

    #[inline(always)]
    fn count_holding(&mut self, key: u32, change: isize) {
        let user = &mut self.users[key as usize];
        user.holdings = user.holdings.wrapping_add_signed(change);
        let User { heir, place, .. } = *user;
        if let Heir::Counted(heir) = heir {
            self.count_for_heir(heir, change);
        }
        // A user that the boost does not reach may stay listed, even if it holds nothing.
        let unreached = ..=self.boost.map_or(UNREVIEWED - 1, Priority::rank);
        if !place.is_some_and(|(list, _)| unreached.contains(&list)) {
            self.file(key);
        }
    }

    #[cold]
    fn count_for_heir(&mut self, heir: TaskId, change: isize) {
        let heir = self.user_of(heir);
        self.count_holding(heir, change);
    }

    #[inline]
    fn user_of(&mut self, task: TaskId) -> u32 {
        self.by_task.get(&task).copied().unwrap_or_else(|| self.add_user(task))
    }

    #[inline(never)]
    fn add_user(&mut self, task: TaskId) -> u32 {
        let user = self.users.insert(User {
            task,
            requests: 0,
            waiters: MostlySorted::default(),
            holdings: 0,
            is_observed: false,
            lowest: Lowest::Unknown,
            boost: None,
            heir: Heir::None,
            place: None,
        }) as u32;
        self.by_task.insert(task, user);
        user
    }

    /// Moves a user that has changed to the list where it belongs, or removes it if it is not needed.
    fn file(&mut self, key: u32) {
        let user = &mut self.users[key as usize];
        let list = match user.lowest {
            Lowest::Unknown => (!user.is_idle()).then_some(UNREVIEWED),
            _ if user.boost != user.due(self.boost) => Some(UNREVIEWED),
            Lowest::Known(lowest) => (user.holdings > 0).then_some(lowest.rank()),
            Lowest::TaskEnded => None,
        };
        let is_needed = user.is_observed || !user.is_idle();
        if user.place.map(|(list, _)| list) != list {
            let old = replace(&mut user.place, list.map(|list| (list, self.lists[list].len())));
            if let Some(list) = list {
                self.lists[list].push(key);
            }
            if let Some((list, position)) = old {
                self.lists[list].swap_remove(position);
                if let Some(&moved) = self.lists[list].get(position) {
                    self.users[moved as usize].place = old;
                }
            }
        }
        if !is_needed {
            self.remove_user(key);
        }
    }

    #[inline(never)]
    fn remove_user(&mut self, key: u32) {
        self.by_task.remove(&self.users.remove(key as usize).task);
    }
}

impl User {
    #[inline]
    fn set_heir(&mut self, outer: TaskId) {
        self.heir = if outer == self.task { Heir::None } else { Heir::Pending(outer) };
    }

    #[inline]
    fn is_idle(&self) -> bool {
        self.holdings == 0 && self.boost.is_none() && self.requests == 0
    }

    /// The boost that the user should have while the ledger's is `boost`.
    #[inline]
    fn due(&self, boost: Option<Priority>) -> Option<Priority> {
        let Lowest::Known(lowest) = self.lowest else { return None };
        boost.filter(|boost| self.holdings > 0 && boost.outranks(lowest))
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;

    use super::*;
    use crate::task::WakerId;

    #[test]
    fn tasks_of_two_loops_are_told_apart_even_with_the_same_id() {
        let task = TaskId { waker: WakerId(0), generation: NonZeroU64::MIN };
        let owners = [1, 2].map(|id| LockOwner { task, outer: task, loop_id: LoopId(id) });
        let mut ledgers = Ledgers::default();
        let user = ledgers.add_request(Some(&owners[0]));
        assert_eq!(owners.map(|owner| ledgers.confirm(user, Some(&owner))), [true, false]);
    }
}
