//! Queues, the two lanes of each, and their numbers.

use std::ops::{Index, IndexMut};

use super::age::Age;
use super::fifo::Fifo;
use super::level::{Level, Precedence};
use crate::sched::priority::Priority;
use crate::util::btree::BTreeMap;

/// Identifies a queue. The first six are the built-in queues, one for each priority.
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
    pub fn lane(self, precedence: Precedence) -> LaneId {
        LaneId(2 * self.0 + precedence as u32)
    }

    pub(super) fn lanes(self) -> [(LaneId, Precedence); 2] {
        Precedence::BOTH.map(|precedence| (self.lane(precedence), precedence))
    }
}

/// The tasks of one queue that have one precedence. A built-in lane has the index of its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneId(u32);

impl LaneId {
    #[inline]
    pub(super) fn built_in(level: Level) -> LaneId {
        LaneId(level.index() as u32)
    }

    #[inline]
    pub fn queue(self) -> QueueId {
        QueueId(self.0 / 2)
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }

    pub fn precedence(self) -> Precedence {
        Precedence::BOTH[self.index() % 2]
    }

    /// The priority of this lane, which must be a built-in one.
    #[inline]
    pub fn built_in_priority(self) -> Priority {
        Priority::from_rank(self.queue().index())
    }

    /// The number of a built-in lane.
    #[inline]
    pub fn to_small(self) -> u8 {
        debug_assert!(self.queue().is_built_in());
        self.0 as u8
    }

    #[inline]
    pub fn from_small(number: u8) -> Option<LaneId> {
        (usize::from(number) < Level::COUNT).then_some(LaneId(number.into()))
    }
}

pub struct Lane {
    pub fifo: Fifo,
    /// The tasks that were moved to this lane, and so are not in `fifo`, with the ages they kept.
    pub moved: BTreeMap<u32, Age>,
    pub level: Level,
    pub enabled: bool,
    /// If so, the head of `fifo` waits in `Weights`, and not among the queue heads.
    pub is_weighted: bool,
}

impl Lane {
    fn new(priority: Priority, precedence: Precedence) -> Lane {
        let level = Level::new(priority, precedence);
        Lane {
            fifo: Fifo::default(),
            moved: BTreeMap::new(),
            level,
            enabled: true,
            is_weighted: false,
        }
    }
}

/// The lanes of every queue. Those of the built-in queues come first.
#[derive(Default)]
pub struct Lanes(Vec<Lane>);

impl Lanes {
    pub fn add_queue(&mut self, priority: Priority) -> QueueId {
        let first = u32::try_from(self.0.len());
        self.0.extend(Precedence::BOTH.map(|precedence| Lane::new(priority, precedence)));
        LaneId(first.expect("frameloop: a loop holds at most 2^31 task queues")).queue()
    }
}

impl Index<LaneId> for Lanes {
    type Output = Lane;

    #[inline(always)]
    fn index(&self, id: LaneId) -> &Lane {
        &self.0[id.index()]
    }
}

impl IndexMut<LaneId> for Lanes {
    #[inline(always)]
    fn index_mut(&mut self, id: LaneId) -> &mut Lane {
        &mut self.0[id.index()]
    }
}
