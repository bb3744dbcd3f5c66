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
    /// By the queue's index.
    accounts: Vec<Option<Account>>,
    /// The weighted lanes that have a task to run.
    lines: [BTreeMap<(Usage, Age), LaneId>; Level::COUNT],
    rounds: [Round; Priority::COUNT],
}

#[derive(Default)]
struct Round {
    /// Where a queue starts when it gets work, so that it earns nothing by resting.
    floor: Usage,
    /// The sum of the weights in the priority's lines.
    weight: u64,
    /// The queue that ran last. It has not rested, even if its only task has yet to be queued again.
    last: Option<QueueId>,
}

impl Weights {
    /// Sets the weight of a queue that is in no line.
    pub fn set(&mut self, queue: QueueId, weight: Option<u32>) {
        self.accounts.resize(self.accounts.len().max(queue.index() + 1), None);
        let Account { usage, .. } = self.account(queue);
        self.accounts[queue.index()] = weight.map(|weight| Account { weight, usage });
    }

    fn account(&self, queue: QueueId) -> Account {
        self.accounts[queue.index()].unwrap_or_default()
    }

    /// Forgets the usage of a queue that is in no line, since it means nothing at another priority.
    pub fn restart(&mut self, queue: QueueId) {
        if let Some(Some(account)) = self.accounts.get_mut(queue.index()) {
            account.usage = 0;
        }
    }

    pub fn first(&self, level: Level) -> Option<LaneId> {
        self.lines[level.index()].values().next().copied()
    }

    /// Brings a queue that is in no line up to the floor, if it has been resting.
    pub fn wake(&mut self, queue: QueueId, priority: Priority) {
        let round = &self.rounds[priority.rank()];
        if let Some(Some(account)) = self.accounts.get_mut(queue.index())
            && (round.last != Some(queue) || account.usage == 0)
        {
            account.usage = account.usage.max(round.floor);
        }
    }

    /// Puts a lane in line, by the age of its first task, unless it is there already.
    pub fn insert(&mut self, lane: LaneId, level: Level, age: Age) {
        let Account { weight, usage } = self.account(lane.queue());
        if self.lines[level.index()].insert((usage, age), lane).is_none() {
            self.rounds[level.priority().rank()].weight += u64::from(weight);
        }
    }

    /// Takes a lane out of line. Returns false unless its first task had this age.
    pub fn remove(&mut self, lane: LaneId, level: Level, age: Age) -> bool {
        let Account { weight, usage } = self.account(lane.queue());
        let was_in_line = self.lines[level.index()].remove(&(usage, age)).is_some();
        if was_in_line {
            self.rounds[level.priority().rank()].weight -= u64::from(weight);
        }
        was_in_line
    }

    pub fn note_pick(&mut self, queue: QueueId, priority: Priority) {
        let (Account { usage, .. }, round) =
            (self.account(queue), &mut self.rounds[priority.rank()]);
        round.floor = round.floor.max(usage);
        round.last = Some(queue);
    }

    /// Charges a queue that is in no line. The floor rises too, or else a stream of new queues could
    /// keep this one waiting for ever.
    pub fn charge(&mut self, queue: QueueId, priority: Priority, nanos: u64) {
        let Some(Some(account)) = self.accounts.get_mut(queue.index()) else { return };
        let (round, time) = (&mut self.rounds[priority.rank()], Usage::from(nanos.max(1)) << 32);
        account.usage += time / Usage::from(account.weight);
        round.floor += time / Usage::from(round.weight + u64::from(account.weight));
    }
}
