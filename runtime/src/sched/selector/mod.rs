//! Task queues and the selector: which task runs next.
//!
//! Tasks are only numbers here. Each level has a built-in lane, which is all that most programs
//! use. The other candidates at a level are kept sorted by age in `queue_heads`: the head of each
//! enabled app-made queue, and each task that was moved there and kept its age. Queues with a
//! weight offer only one head between them, which `weights` chooses.

mod age;
mod fifo;
mod lanes;
mod level;
mod shares;
mod starvation;
#[cfg(test)]
mod tests;
mod wait_queue;
mod weights;

use std::time::Duration;

pub use age::Age;
pub use fifo::Position;
use lanes::{Lane, Lanes};
pub use lanes::{LaneId, QueueId};
use level::{Level, Levels};
pub use level::{Precedence, PriorityMask};
pub use shares::PIECE;
use shares::{Choice, Shares};
pub use starvation::StarvationLimit;
pub use wait_queue::WaitQueue;
use weights::Weights;

use super::priority::Priority;
use crate::sys::HAS_FAST_PATHS;
use crate::util::instant::Instant;
use crate::util::mostly_sorted::MostlySorted;
use crate::util::optional::Optional;

/// A task that has been taken out to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    pub task: u32,
    pub age: Age,
    pub priority: Priority,
    /// Whether the task runs ahead of a higher priority, on its own priority's share.
    pub is_on_share: bool,
}

impl Pick {
    #[inline(always)]
    fn new(task: u32, age: Age, level: Level) -> Pick {
        Pick { task, age, priority: level.priority(), is_on_share: false }
    }
}

pub struct Selector {
    lanes: Lanes,
    free_queues: Vec<QueueId>,
    queue_heads: [MostlySorted<Age, (u32, LaneId)>; Level::COUNT],
    /// Made when the first queue gets a weight.
    weights: Option<Box<Weights>>,
    /// The levels that have a task to run.
    runnable: Levels,
    /// The levels that have entries in `queue_heads` or `weights`.
    with_heads: Levels,
    last_age: Age,
    shares: Shares,
    /// The levels that may get a share, and so run ahead of a higher one.
    may_share: Levels,
    /// The levels that are being passed over, or are earning time on a share.
    accruing: Levels,
}

impl Selector {
    pub fn new(starvation_limit: StarvationLimit) -> Selector {
        let mut lanes = Lanes::default();
        for priority in Priority::ALL {
            lanes.add_queue(priority);
        }
        Selector {
            lanes,
            free_queues: Vec::new(),
            queue_heads: Default::default(),
            weights: None,
            runnable: Levels::default(),
            with_heads: Levels::default(),
            last_age: Age(0),
            shares: Shares::new(starvation_limit),
            may_share: Levels::above(Priority::Idle),
            accruing: Levels::default(),
        }
    }

    /// An age that is younger than every task queued so far.
    #[inline]
    pub fn new_age(&mut self, now: Instant) -> Age {
        self.last_age = Age(now.as_nanos().max(self.last_age.0 + 1));
        self.last_age
    }

    pub fn last_age(&self) -> Age {
        self.last_age
    }

    /// Queues a task that is not queued.
    #[inline(always)]
    pub fn push(&mut self, task: u32, id: LaneId, now: Instant) -> Position {
        let age = self.new_age(now);
        let lane = &mut self.lanes[id];
        let was_empty = lane.fifo.is_empty();
        let position = lane.fifo.push_back(task, age);
        if was_empty && id.queue().is_built_in() {
            self.runnable.insert(lane.level);
        } else if was_empty {
            self.add_first_head(id);
        }
        position
    }

    /// Takes the task that should run next.
    #[inline(always)]
    pub fn pop(&mut self, mask: PriorityMask, now: Instant) -> Option<Pick> {
        let top = self.runnable.within(mask.levels()).highest()?;
        if self.may_use_share() {
            return self.pop_among(top, mask, now);
        }
        self.pop_at(top)
    }

    /// The usual case of `pop`: the head of a built-in lane that nothing competes with.
    #[inline(always)]
    pub fn pop_fast(&mut self, mask: PriorityMask) -> Option<Pick> {
        let top = self.runnable.within(mask.levels()).highest()?;
        if !HAS_FAST_PATHS || self.may_use_share() || self.with_heads.contains(top) {
            return None;
        }
        self.pop_built_in(top)
    }

    /// The levels below the top that have work and may get a share.
    #[inline(always)]
    fn waiting(&self) -> Levels {
        self.runnable.without_highest().within(self.may_share)
    }

    #[inline(always)]
    fn may_use_share(&self) -> bool {
        !self.waiting().union(self.accruing).is_empty()
    }

    #[inline(never)]
    fn pop_among(&mut self, top: Level, mask: PriorityMask, now: Instant) -> Option<Pick> {
        let Choice { level, is_on_share } = self.shares.choose(top, self.waiting(), mask, now);
        self.accruing = self.shares.accruing();
        self.pop_at(level).map(|pick| Pick { is_on_share, ..pick })
    }

    #[inline(always)]
    fn pop_at(&mut self, level: Level) -> Option<Pick> {
        if self.with_heads.contains(level) {
            return self.pop_with_heads(level);
        }
        self.pop_built_in(level)
    }

    #[inline(always)]
    fn pop_built_in(&mut self, level: Level) -> Option<Pick> {
        let fifo = &mut self.lanes[LaneId::built_in(level)].fifo;
        let (age, task) = fifo.pop_front()?;
        if fifo.is_empty() {
            self.runnable.remove(level);
        }
        Some(Pick::new(task, age, level))
    }

    #[inline(always)]
    fn pop_with_heads(&mut self, level: Level) -> Option<Pick> {
        let (age, task, id) = self.oldest_at(level)?;
        let (lane, heads) = (&mut self.lanes[id], &mut self.queue_heads[level.index()]);
        if !lane.moved.is_empty() || lane.is_weighted || id.queue().is_built_in() {
            self.take_first(task, id, age);
            return Some(Pick::new(task, age, level));
        }
        // This is `take_first` for an ordinary app-made lane, without its look-ups.
        heads.remove(age);
        lane.fifo.pop_front();
        match lane.fifo.front() {
            Some((next_age, next)) => heads.insert(next_age, (next, id)),
            None => {
                lane.fifo.shrink_if_empty();
                self.review(level);
            }
        }
        Some(Pick::new(task, age, level))
    }

    /// Takes the oldest task out of a lane of any kind.
    #[inline(never)]
    fn take_first(&mut self, task: u32, id: LaneId, age: Age) {
        let lane = &mut self.lanes[id];
        if lane.moved.remove(&task).is_none() {
            lane.fifo.pop_front();
        }
        if Optional::Weights.may_be_on() && lane.is_weighted {
            let priority = lane.level.priority();
            self.weights().note_pick(id.queue(), priority);
        }
        self.withdrawn(id, age);
    }

    fn weights(&mut self) -> &mut Weights {
        self.weights.get_or_insert_default()
    }

    /// Takes the oldest task of a queue, enabled or not, unless it is younger than `fence`.
    pub fn pop_from(&mut self, queue: QueueId, fence: Age) -> Option<Pick> {
        let id = queue.lane(Precedence::Ordinary);
        let Lane { ref mut fifo, level, .. } = self.lanes[id];
        let (age, task) = fifo.front().filter(|&(age, _)| age < fence)?;
        fifo.pop_front();
        self.withdrawn(id, age);
        Some(Pick::new(task, age, level))
    }

    /// Takes a queued task out of its lane, and returns the age it had.
    pub fn remove(&mut self, task: u32, id: LaneId, position: Position) -> Option<Age> {
        let lane = &mut self.lanes[id];
        let age = lane.moved.remove(&task).or_else(|| lane.fifo.remove(task, position))?;
        self.withdrawn(id, age);
        Some(age)
    }

    /// Moves a queued task to another lane. It keeps its age.
    pub fn relocate(&mut self, task: u32, from: LaneId, position: Position, to: LaneId) {
        let Some(age) = self.remove(task, from, position) else { return };
        let lane = &mut self.lanes[to];
        let level = lane.level;
        lane.moved.insert(task, age);
        if lane.enabled {
            self.queue_heads[level.index()].insert(age, (task, to));
        }
        self.review(level);
    }

    #[inline]
    pub fn has_runnable(&self, mask: PriorityMask) -> bool {
        !self.runnable.within(mask.levels()).is_empty()
    }

    #[inline]
    pub fn has_runnable_above(&self, priority: Priority) -> bool {
        !self.runnable.within(Levels::above(priority)).is_empty()
    }

    /// The priority of the most urgent task that can run.
    #[inline]
    pub fn top_priority(&self) -> Option<Priority> {
        self.runnable.highest().map(Level::priority)
    }

    /// The age of the oldest task at the highest level.
    pub fn next_age(&self, mask: PriorityMask) -> Option<Age> {
        let (age, ..) = self.oldest_at(self.runnable.within(mask.levels()).highest()?)?;
        Some(age)
    }

    pub fn add_queue(&mut self, priority: Priority) -> QueueId {
        if let Some(queue) = self.free_queues.pop() {
            if Optional::Weights.may_be_on() {
                self.set_weight(queue, None);
            }
            self.set_priority(queue, priority);
            self.set_enabled(queue, true);
            return queue;
        }
        self.lanes.add_queue(priority)
    }

    /// The queue must be empty.
    pub fn remove_queue(&mut self, queue: QueueId) {
        debug_assert_eq!(self.depth(queue), 0);
        self.free_queues.push(queue);
    }

    #[inline]
    pub fn priority(&self, queue: QueueId) -> Priority {
        self.lanes[queue.lane(Precedence::Ordinary)].level.priority()
    }

    pub fn is_enabled(&self, queue: QueueId) -> bool {
        self.lanes[queue.lane(Precedence::Ordinary)].enabled
    }

    pub fn set_min_share(&mut self, priority: Priority, share: f64) {
        self.shares.set_min_share(priority, share);
        self.may_share = self.may_share.union(Levels::of(priority));
    }

    /// Notes that the loop has run out of tasks, so that no priority is starved any longer.
    #[inline]
    pub fn rest(&mut self) {
        if !self.accruing.is_empty() {
            self.shares.rest();
        }
    }

    /// Charges for a task that was picked on the share of `priority`.
    pub fn spend_share(&mut self, priority: Priority, time: Duration) {
        self.shares.spend(priority, time);
    }

    pub fn depth(&self, queue: QueueId) -> usize {
        let lanes = queue.lanes().map(|(id, _)| &self.lanes[id]);
        lanes.iter().map(|lane| lane.fifo.len() + lane.moved.len()).sum()
    }

    pub fn set_priority(&mut self, queue: QueueId, priority: Priority) {
        let is_move = priority != self.priority(queue);
        self.alter(queue, |selector| {
            for (id, precedence) in queue.lanes() {
                selector.lanes[id].level = Level::new(priority, precedence);
            }
            if is_move && let Some(weights) = &mut selector.weights {
                weights.restart(queue);
            }
        });
    }

    pub fn set_enabled(&mut self, queue: QueueId, enabled: bool) {
        self.alter(queue, |selector| {
            for (id, _) in queue.lanes() {
                selector.lanes[id].enabled = enabled;
            }
        });
    }

    pub fn set_weight(&mut self, queue: QueueId, weight: Option<u32>) {
        if weight.is_some() {
            Optional::Weights.turn_on();
        }
        if weight.is_none() && self.weights.is_none() {
            return;
        }
        self.alter(queue, |selector| {
            selector.weights().set(queue, weight);
            for (id, _) in queue.lanes() {
                selector.lanes[id].is_weighted = weight.is_some();
            }
        });
    }

    /// Charges a weighted queue for a run.
    pub fn charge(&mut self, queue: QueueId, nanos: u64) {
        let priority = self.priority(queue);
        let heads = queue.lanes().map(|(id, _)| {
            let (level, (age, _)) = (self.lanes[id].level, self.lanes[id].fifo.front()?);
            self.weights().remove(id, level, age).then_some((id, level, age))
        });
        self.weights().charge(queue, priority, nanos);
        for (id, level, age) in heads.into_iter().flatten() {
            self.weights().insert(id, level, age);
        }
    }

    /// Calls `change` while none of the queue's tasks is a candidate.
    fn alter(&mut self, queue: QueueId, change: impl FnOnce(&mut Selector)) {
        debug_assert!(!queue.is_built_in());
        let old_levels = queue.lanes().map(|(id, _)| {
            if let Some((age, _)) = self.lanes[id].fifo.front() {
                self.remove_head(id, age);
            }
            let lane = &self.lanes[id];
            for &age in lane.moved.values() {
                self.queue_heads[lane.level.index()].remove(age);
            }
            (id, lane.level)
        });
        change(self);
        self.wake_weighted(queue);
        for (id, old_level) in old_levels {
            let lane = &self.lanes[id];
            let level = lane.level;
            for (&task, &age) in lane.moved.iter().filter(|_| lane.enabled) {
                self.queue_heads[level.index()].insert(age, (task, id));
            }
            // The head is added first. Otherwise a level that keeps this lane would look empty, and
            // its starvation clock would restart.
            self.add_head(id);
            self.review(level);
            self.review(old_level);
        }
    }

    #[inline(always)]
    fn oldest_at(&self, level: Level) -> Option<(Age, u32, LaneId)> {
        let head = self.queue_heads[level.index()].first();
        let mut oldest = head.map(|(age, (task, lane))| (age, task, lane));
        for id in [Some(LaneId::built_in(level)), self.first_weighted(level)] {
            if let Some(id) = id
                && let Some((age, task)) = self.lanes[id].fifo.front()
                && oldest.is_none_or(|(oldest, ..)| age < oldest)
            {
                oldest = Some((age, task, id));
            }
        }
        oldest
    }

    #[inline(always)]
    fn first_weighted(&self, level: Level) -> Option<LaneId> {
        self.weights.as_ref().filter(|_| Optional::Weights.may_be_on())?.first(level)
    }

    /// Tells `weights` of a queue that may have been idle. None of its lanes may be listed there.
    fn wake_weighted(&mut self, queue: QueueId) {
        let priority = self.priority(queue);
        if Optional::Weights.may_be_on()
            && let Some(weights) = &mut self.weights
        {
            weights.wake(queue, priority);
        }
    }

    /// Adds the head of an app-made lane that has been empty.
    #[inline(never)]
    fn add_first_head(&mut self, id: LaneId) {
        let is_empty = |(other, _)| other == id || self.lanes[other].fifo.is_empty();
        if Optional::Weights.may_be_on()
            && self.lanes[id].is_weighted
            && id.queue().lanes().into_iter().all(is_empty)
        {
            self.wake_weighted(id.queue());
        }
        self.add_head(id);
    }

    /// Removes the lane's candidate of this age. Returns whether there was one.
    fn remove_head(&mut self, id: LaneId, age: Age) -> bool {
        let Lane { level, is_weighted, .. } = self.lanes[id];
        self.queue_heads[level.index()].remove(age).is_some()
            || Optional::Weights.may_be_on() && is_weighted && self.weights().remove(id, level, age)
    }

    /// Updates the heads and summaries after the task of this age has left the lane.
    fn withdrawn(&mut self, id: LaneId, age: Age) {
        let lane = &mut self.lanes[id];
        let level = lane.level;
        if !id.queue().is_built_in() {
            // App-made lanes free their storage when empty, since there may be any number of them.
            lane.fifo.shrink_if_empty();
        }
        if self.remove_head(id, age) && !id.queue().is_built_in() {
            self.add_head(id);
        }
        self.review(level);
    }

    /// Adds the head of an app-made lane to the candidates at its level.
    #[inline(always)]
    fn add_head(&mut self, id: LaneId) {
        let Lane { ref fifo, level, enabled, is_weighted, .. } = self.lanes[id];
        if enabled && let Some((age, task)) = fifo.front() {
            if Optional::Weights.may_be_on() && is_weighted {
                self.weights().insert(id, level, age);
            } else {
                self.queue_heads[level.index()].insert(age, (task, id));
            }
            self.with_heads.insert(level);
            self.runnable.insert(level);
        }
    }

    /// Recomputes whether `level` is in `runnable` and in `with_heads`.
    #[inline]
    fn review(&mut self, level: Level) {
        if !self.queue_heads[level.index()].is_empty() || self.first_weighted(level).is_some() {
            self.with_heads.insert(level);
            self.runnable.insert(level);
            return;
        }
        self.with_heads.remove(level);
        if self.lanes[LaneId::built_in(level)].fifo.is_empty() {
            self.runnable.remove(level);
            self.shares.forget(level);
        }
    }
}
