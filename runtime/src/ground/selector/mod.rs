//! Task queues and the selector: which task runs next.
//!
//! Tasks are only numbers here. Each level has a built-in lane, which is all that most programs
//! use. What else competes at a level is kept sorted by age in `rivals`: the head of each enabled
//! app-made queue, and each task that was moved there and kept its age.

mod level;
mod list;
mod starvation;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

pub use level::Track;
use level::{Level, Levels};
use list::{Links, List};
use starvation::StarvationGuard;

use super::instant::Instant;
use super::priority::Priority;

/// When a task was queued: the lower, the older.
///
/// An age is the time in nanoseconds, pushed on just enough to be unique, so one number gives both
/// the order and how long the task waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(NonZeroU64);

impl Age {
    /// Rounded to microseconds, which hides the nanoseconds added for uniqueness.
    pub fn waited_until(self, now: Instant) -> Duration {
        Duration::from_micros((now.as_nanos().saturating_sub(self.0.get()) + 500) / 1_000)
    }
}

/// The first six are the built-in queues, one a priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueId(u32);

impl QueueId {
    #[inline]
    pub fn built_in(priority: Priority) -> QueueId {
        QueueId(priority.rank() as u32)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn is_built_in(self) -> bool {
        self.index() < Priority::COUNT
    }

    #[inline]
    pub fn lane(self, track: Track) -> LaneId {
        LaneId(2 * self.0 + track as u32)
    }

    fn lanes(self) -> [(LaneId, Track); 2] {
        [Track::Continuation, Track::Ordinary].map(|track| (self.lane(track), track))
    }
}

/// One track of one queue. A built-in lane has the index of its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneId(u32);

impl LaneId {
    #[inline]
    pub fn queue(self) -> QueueId {
        QueueId(self.0 / 2)
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// How far down the priorities a selection may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// A frame is due, so only what may delay it, and no rescue.
    AheadOfFrame,
    AboveIdle,
    Everything,
}

impl Reach {
    #[inline]
    fn levels(self) -> Levels {
        match self {
            Reach::AheadOfFrame => Levels::above(Priority::UserBlocking),
            Reach::AboveIdle => Levels::above(Priority::Idle),
            Reach::Everything => Levels::ALL,
        }
    }
}

struct Lane {
    list: List,
    /// The tasks in the list, and those moved to this lane.
    depth: u32,
    level: Level,
    enabled: bool,
}

impl Lane {
    fn new(priority: Priority, track: Track) -> Lane {
        Lane { list: List::EMPTY, depth: 0, level: Level::new(priority, track), enabled: true }
    }
}

pub struct Selector {
    links: Links,
    lanes: Vec<Lane>,
    free_queues: Vec<QueueId>,
    rivals: [BTreeMap<Age, (u32, LaneId)>; Level::COUNT],
    /// The levels that have a task to run, and those of them that have rivals.
    runnable: Levels,
    contested: Levels,
    next_age: NonZeroU64,
    guard: StarvationGuard,
}

impl Selector {
    pub fn new(starvation_limit: Option<Duration>) -> Selector {
        let mut selector = Selector {
            links: Links::default(),
            lanes: Vec::new(),
            free_queues: Vec::new(),
            rivals: Default::default(),
            runnable: Levels::default(),
            contested: Levels::default(),
            next_age: NonZeroU64::MIN,
            guard: StarvationGuard::new(starvation_limit),
        };
        for priority in Priority::ALL {
            selector.add_queue(priority);
        }
        selector
    }

    /// Must come before anything else that names `task`.
    #[inline]
    pub fn introduce(&mut self, task: u32) {
        self.links.make_room_for(task);
    }

    /// An age that is younger than every task queued so far.
    #[inline]
    pub fn new_age(&mut self, now: Instant) -> Age {
        let age = self.next_age.max(NonZeroU64::new(now.as_nanos()).unwrap_or(self.next_age));
        self.next_age = age.saturating_add(1);
        Age(age)
    }

    #[inline]
    pub fn is_queued(&self, task: u32) -> bool {
        self.links.age(task).is_some()
    }

    /// Queues a task that is not queued.
    #[inline]
    pub fn push(&mut self, task: u32, id: LaneId, now: Instant) {
        let age = self.new_age(now);
        let lane = &mut self.lanes[id.index()];
        let was_empty = lane.list.is_empty();
        lane.list.push_back(&mut self.links, task, age);
        lane.depth += 1;
        if id.queue().is_built_in() {
            self.runnable.insert(lane.level);
        } else if was_empty {
            self.offer_head(id);
        }
    }

    /// Takes the task that should run next.
    #[inline]
    pub fn pop(&mut self, reach: Reach, now: Instant) -> Option<(Age, u32)> {
        let top = self.runnable.within(reach.levels()).highest()?;
        let level = self.guard.choose(top, self.runnable, reach, now);
        if self.contested.contains(level) {
            return self.pop_contested(level);
        }
        let lane = &mut self.lanes[level.index()];
        let oldest = lane.list.pop_front(&mut self.links);
        lane.depth -= 1;
        if lane.list.is_empty() {
            self.runnable.remove(level);
        }
        oldest
    }

    fn pop_contested(&mut self, level: Level) -> Option<(Age, u32)> {
        let (age, task, lane) = self.oldest_at(level)?;
        self.remove(task, lane);
        Some((age, task))
    }

    /// Takes the oldest task of a queue, enabled or not, unless it is younger than `fence`.
    pub fn pop_from(&mut self, queue: QueueId, fence: Age) -> Option<(Age, u32)> {
        let lane = queue.lane(Track::Ordinary);
        let front = self.lanes[lane.index()].list.front(&self.links);
        let (age, task) = front.filter(|&(age, _)| age < fence)?;
        self.remove(task, lane);
        Some((age, task))
    }

    /// Takes `task` out of `id`, and returns the age it had if it was queued.
    pub fn remove(&mut self, task: u32, id: LaneId) -> Option<Age> {
        let age = self.links.age(task)?;
        let lane = &mut self.lanes[id.index()];
        let level = lane.level;
        let was_rival = self.rivals[level.index()].remove(&age).is_some();
        lane.depth -= 1;
        if was_rival && id.queue().is_built_in() {
            self.links.set_age(task, None);
        } else {
            lane.list.remove(&mut self.links, task);
            if was_rival {
                self.offer_head(id);
            }
        }
        self.review(level);
        Some(age)
    }

    /// If `task` is queued, moves it to a built-in lane. It keeps its age.
    pub fn relocate(&mut self, task: u32, from: LaneId, to: LaneId) {
        debug_assert!(to.queue().is_built_in());
        let Some(age) = self.remove(task, from) else { return };
        let lane = &mut self.lanes[to.index()];
        let level = lane.level;
        lane.depth += 1;
        self.links.set_age(task, Some(age));
        self.rivals[level.index()].insert(age, (task, to));
        self.review(level);
    }

    #[inline]
    pub fn has_runnable(&self, reach: Reach) -> bool {
        !self.runnable.within(reach.levels()).is_empty()
    }

    #[inline]
    pub fn has_runnable_above(&self, priority: Priority) -> bool {
        !self.runnable.within(Levels::above(priority)).is_empty()
    }

    /// The age of the oldest task at the highest level.
    pub fn next_age_up(&self, reach: Reach) -> Option<Age> {
        let (age, ..) = self.oldest_at(self.runnable.within(reach.levels()).highest()?)?;
        Some(age)
    }

    pub fn add_queue(&mut self, priority: Priority) -> QueueId {
        if let Some(queue) = self.free_queues.pop() {
            self.set_priority(queue, priority);
            self.set_enabled(queue, true);
            return queue;
        }
        let lanes = u32::try_from(self.lanes.len()).expect("frameloop: over 2^31 task queues");
        let queue = LaneId(lanes).queue();
        self.lanes.extend(queue.lanes().map(|(_, track)| Lane::new(priority, track)));
        queue
    }

    /// The queue must be empty.
    pub fn remove_queue(&mut self, queue: QueueId) {
        debug_assert_eq!(self.depth(queue), 0);
        self.free_queues.push(queue);
    }

    #[inline]
    pub fn priority(&self, queue: QueueId) -> Priority {
        self.lanes[queue.lane(Track::Ordinary).index()].level.priority()
    }

    pub fn depth(&self, queue: QueueId) -> usize {
        queue.lanes().iter().map(|(id, _)| self.lanes[id.index()].depth as usize).sum()
    }

    pub fn set_priority(&mut self, queue: QueueId, priority: Priority) {
        self.alter(queue, |lane, track| lane.level = Level::new(priority, track));
    }

    pub fn set_enabled(&mut self, queue: QueueId, enabled: bool) {
        self.alter(queue, |lane, _| lane.enabled = enabled);
    }

    fn alter(&mut self, queue: QueueId, change: impl Fn(&mut Lane, Track)) {
        debug_assert!(!queue.is_built_in());
        for (id, track) in queue.lanes() {
            let lane = &mut self.lanes[id.index()];
            let old_level = lane.level;
            if let Some((age, _)) = lane.list.front(&self.links) {
                self.rivals[old_level.index()].remove(&age);
            }
            change(lane, track);
            self.offer_head(id);
            self.review(old_level);
        }
    }

    fn oldest_at(&self, level: Level) -> Option<(Age, u32, LaneId)> {
        let own_lane = LaneId(level.index() as u32);
        let own = self.lanes[level.index()].list.front(&self.links);
        let own = own.map(|(age, task)| (age, task, own_lane));
        let rival = self.rivals[level.index()].first_key_value();
        let rival = rival.map(|(&age, &(task, lane))| (age, task, lane));
        own.into_iter().chain(rival).min_by_key(|&(age, ..)| age)
    }

    /// Enters the head of an app-made lane in the contest at its level.
    fn offer_head(&mut self, id: LaneId) {
        let Lane { list, level, enabled, .. } = self.lanes[id.index()];
        if enabled && let Some((age, task)) = list.front(&self.links) {
            self.rivals[level.index()].insert(age, (task, id));
            self.review(level);
        }
    }

    /// Brings the summaries of `level` up to date.
    fn review(&mut self, level: Level) {
        if !self.rivals[level.index()].is_empty() {
            self.contested.insert(level);
            self.runnable.insert(level);
            return;
        }
        self.contested.remove(level);
        if self.lanes[level.index()].list.is_empty() {
            self.runnable.remove(level);
            self.guard.forget(level);
        }
    }
}
