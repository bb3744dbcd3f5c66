//! How one task's priority depends on another's: following, standing in, and borrowing.

use super::id::TaskId;
use super::slot::{Extras, Shift, Tie, Watcher};
use super::table::{Table, lane_of};
use crate::core::scheduling::QueueRef;
use crate::ground::priority::Priority;
use crate::ground::selector::QueueId;

impl Table {
    /// Moves a task and all that follow it to the built-in queue of `priority`. Those that are
    /// queued keep their age. Returns the queues that they have left.
    pub fn move_to(&mut self, leader: u32, priority: Priority) -> Vec<QueueRef> {
        if let Some(from) = self.slot(leader).plain_lane() {
            self.slot(leader).lane = lane_of(priority).to_small();
            self.relocate(leader, from);
            return Vec::new();
        }
        let (mut unmoved, mut left) = (vec![leader], Vec::new());
        while let Some(index) = unmoved.pop() {
            let queue = &mut self.extras_mut(index).placement.scope.queue;
            let old = std::mem::replace(queue, QueueRef::BuiltIn(priority));
            self.leave_queue(index, &old);
            left.push(old);
            self.refresh(index, Shift::Other);
            let followers = self.extras(index).into_iter().flat_map(|extras| &extras.followers);
            unmoved.extend(followers.filter(|&&follower| self.tie(follower) == Some(Tie::Follows)));
        }
        left
    }

    /// Ties `index` to `leader`, in place of any other.
    pub fn tie_to(&mut self, index: u32, leader: Option<(u32, Tie)>) {
        let old = std::mem::replace(&mut self.extras_mut(index).leader, leader);
        if old == leader {
            return;
        }
        if let Some((old, _)) = old {
            self.extras_mut(old).followers.remove(&index);
        }
        let inherits_loan = leader.is_some_and(|(leader, _)| {
            let extras = self.extras_mut(leader);
            extras.followers.insert(index);
            extras.loan.is_some()
        });
        if inherits_loan || old.is_some() {
            self.refresh(index, if old.is_some() { Shift::Other } else { Shift::Raised });
        }
    }

    /// The task that `index` stands in for, however indirectly, or else itself.
    #[inline]
    pub fn principal(&self, mut index: u32) -> u32 {
        while let Some((leader, Tie::StandsIn)) =
            self.extras(index).and_then(|extras| extras.leader)
        {
            index = leader;
        }
        index
    }

    pub fn exchange_loan(&mut self, index: u32, old: Option<Priority>, new: Option<Priority>) {
        let loans = &mut self.extras_mut(index).loans;
        // Saturating, since the lender may know the task only by a number that has been reused.
        old.inspect(|old| loans[old.rank()] = loans[old.rank()].saturating_sub(1));
        new.inspect(|new| loans[new.rank()] += 1);
        let extras = self.extras_mut(index);
        // The usual case under contention: waiters and holder are of one priority.
        if let QueueRef::BuiltIn(own) = extras.placement.scope.queue
            && extras.followers.is_empty()
            && extras.leader.is_none()
            && !old.into_iter().chain(new).any(|loan| loan.outranks(own))
        {
            extras.loan = extras.own_loan();
            return;
        }
        let is_raise = old.is_none_or(|old| new.is_some_and(|new| new.outranks(old)));
        self.refresh(index, if is_raise { Shift::Raised } else { Shift::Other });
    }

    pub fn watch(&mut self, index: u32, watcher: Watcher) {
        let extras = self.extras_mut(index);
        extras.watchers.push(watcher);
        let queue = extras.placement.scope.queue.id();
        if !queue.is_built_in() {
            self.watched.insert((queue, index));
        }
    }

    pub fn set_queue_priority(&mut self, queue: QueueId, priority: Priority) {
        self.selector.set_priority(queue, priority);
        let members = (queue, 0)..=(queue, u32::MAX);
        let affected = self.borrowers.range(members.clone()).chain(self.watched.range(members));
        for (_, index) in affected.copied().collect::<Vec<_>>() {
            self.refresh(index, Shift::Other);
        }
    }

    pub fn set_queue_enabled(&mut self, queue: QueueId, is_enabled: bool) {
        self.selector.set_enabled(queue, is_enabled);
        let affected = self.borrowers.range((queue, 0)..=(queue, u32::MAX));
        for (_, index) in affected.copied().collect::<Vec<_>>() {
            self.refresh(index, Shift::Other);
        }
    }

    /// Cuts the ties of a task that is ending.
    #[inline(never)]
    pub(super) fn untie(&mut self, index: u32, extras: &Extras) {
        self.leave_queue(index, &extras.placement.scope.queue);
        if let Some((leader, _)) = extras.leader {
            self.extras_mut(leader).followers.remove(&index);
        }
        for &follower in &extras.followers {
            self.extras_mut(follower).leader = None;
            if extras.loan.is_some() {
                self.refresh(follower, Shift::Other);
            }
        }
    }

    fn tie(&self, index: u32) -> Option<Tie> {
        self.extras(index)?.leader.map(|(_, tie)| tie)
    }

    fn leave_queue(&mut self, index: u32, queue: &QueueRef) {
        queue.remove_member(index);
        self.borrowers.remove(&(queue.id(), index));
        self.watched.remove(&(queue.id(), index));
    }

    /// Works out where a task waits, and where those do that inherit its loan.
    fn refresh(&mut self, first: u32, shift: Shift) {
        let (mut next, mut stale) = (Some(first), Vec::new());
        while let Some(index) = next.take().or_else(|| stale.pop()) {
            let leader = self.extras_mut(index).leader;
            let inherited = leader.and_then(|(leader, _)| self.extras(leader)?.loan);
            let extras = self.extras_mut(index);
            let own = extras.own_loan();
            let loan = own.into_iter().chain(inherited).min_by_key(|priority| priority.rank());
            let old_loan = std::mem::replace(&mut extras.loan, loan);
            // After a withdrawal, even a loan that is unchanged may be left resting on a cycle.
            if old_loan != loan || loan.is_some() && shift == Shift::Other {
                stale.extend(&extras.followers);
            }
            self.choose_lane(index, shift);
        }
    }

    /// A loan counts if it is more urgent than the task's own priority, and its queue is not paused.
    fn choose_lane(&mut self, index: u32, shift: Shift) {
        let (from, before) = (self.waiting_lane(index), self.priority(index));
        let extras = self.extras_mut(index);
        let (own, loan, is_watched) =
            (extras.placement.lane(), extras.loan, !extras.watchers.is_empty());
        let queue = own.queue();
        if loan.is_some() && !queue.is_built_in() {
            self.borrowers.insert((queue, index));
        } else {
            self.borrowers.remove(&(queue, index));
        }
        let loan = loan.filter(|loan| loan.outranks(self.selector.priority(queue)));
        let loan = loan.filter(|_| self.selector.is_enabled(queue));
        self.extras_mut(index).lane =
            loan.map_or(own, |loan| QueueId::built_in(loan).lane(own.precedence()));
        self.relocate(index, from);
        let borrowed = loan.filter(|loan| loan.outranks(before));
        if is_watched || borrowed.is_some() {
            let task: TaskId = self.slot(index).id(index);
            self.shifted.push_back((task, shift, borrowed));
        }
    }
}
