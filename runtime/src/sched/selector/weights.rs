//! The order among queues that have a weight: the one that has used least for its weight is first.
//!
//! Only that queue's oldest task is a candidate at its level, where it competes by age as any other.

use super::age::Age;
use super::lanes::{LaneId, QueueId};
use super::level::Level;
use crate::sched::priority::Priority;
use crate::util::btree::BTreeMap;

/// Run time divided by weight, in 2⁻³² ns.
type Usage = u128;

#[derive(Clone, Copy, Default)]
struct Account {
    weight: u32,
    usage: Usage,
}

#[derive(Default)]
pub struct Weights {
    /// Indexed by queue. A queue with no weight has no account.
    accounts: Vec<Option<Account>>,
    /// For each level, the weighted lanes that have a task to run. They are sorted by usage, so a
    /// queue's lanes must be removed before its account changes.
    runnable: [BTreeMap<(Usage, Age), LaneId>; Level::COUNT],
    clocks: [Clock; Priority::COUNT],
}

/// The virtual clock that the weighted queues of one priority share.
#[derive(Default)]
struct Clock {
    /// The least usage that a queue has when it gets work, so that it earns nothing while idle.
    floor: Usage,
    /// The sum of the weights of the priority's runnable lanes.
    weight: u64,
    /// The queue that ran last. It does not count as idle, even if its only task has yet to be queued again.
    last: Option<QueueId>,
}

impl Weights {
    /// Sets or removes a queue's weight.
    pub fn set(&mut self, queue: QueueId, weight: Option<u32>) {
        self.accounts.resize(self.accounts.len().max(queue.index() + 1), None);
        let Account { usage, .. } = self.account(queue);
        self.accounts[queue.index()] = weight.map(|weight| Account { weight, usage });
    }

    fn account(&self, queue: QueueId) -> Account {
        self.accounts[queue.index()].unwrap_or_default()
    }

    /// Forgets a queue's usage, since it means nothing at another priority.
    pub fn restart(&mut self, queue: QueueId) {
        if let Some(Some(account)) = self.accounts.get_mut(queue.index()) {
            account.usage = 0;
        }
    }

    pub fn first(&self, level: Level) -> Option<LaneId> {
        self.runnable[level.index()].values().next().copied()
    }

    /// Raises a queue's usage to the floor, if it has been idle.
    pub fn wake(&mut self, queue: QueueId, priority: Priority) {
        let clock = &self.clocks[priority.rank()];
        if let Some(Some(account)) = self.accounts.get_mut(queue.index())
            && (clock.last != Some(queue) || account.usage == 0)
        {
            account.usage = account.usage.max(clock.floor);
        }
    }

    /// Adds a runnable lane whose first task has this age, unless it is there already.
    pub fn insert(&mut self, lane: LaneId, level: Level, age: Age) {
        let Account { weight, usage } = self.account(lane.queue());
        if self.runnable[level.index()].insert((usage, age), lane).is_none() {
            self.clocks[level.priority().rank()].weight += u64::from(weight);
        }
    }

    /// Removes a runnable lane. Returns false unless its first task had this age.
    pub fn remove(&mut self, lane: LaneId, level: Level, age: Age) -> bool {
        let Account { weight, usage } = self.account(lane.queue());
        let was_runnable = self.runnable[level.index()].remove(&(usage, age)).is_some();
        if was_runnable {
            self.clocks[level.priority().rank()].weight -= u64::from(weight);
        }
        was_runnable
    }

    pub fn note_pick(&mut self, queue: QueueId, priority: Priority) {
        let (Account { usage, .. }, clock) =
            (self.account(queue), &mut self.clocks[priority.rank()]);
        clock.floor = clock.floor.max(usage);
        clock.last = Some(queue);
    }

    /// Charges a queue for a run. The floor rises too, or else a stream of new queues could
    /// keep this one waiting for ever.
    pub fn charge(&mut self, queue: QueueId, priority: Priority, nanos: u64) {
        let Some(Some(account)) = self.accounts.get_mut(queue.index()) else { return };
        let (clock, time) = (&mut self.clocks[priority.rank()], Usage::from(nanos.max(1)) << 32);
        account.usage += time / Usage::from(account.weight);
        clock.floor += time / Usage::from(clock.weight + u64::from(account.weight));
    }
}
