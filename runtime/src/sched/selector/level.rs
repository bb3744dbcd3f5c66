//! The levels that the selector ranks by, and sets of them.

use crate::sched::priority::Priority;

/// Each queue has two lanes, and each priority two levels: continuations go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precedence {
    Continuation,
    Ordinary,
}

impl Precedence {
    pub const BOTH: [Precedence; 2] = [Precedence::Continuation, Precedence::Ordinary];
}

/// A priority and a precedence as one number. The lower the number, the more urgent the level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(u8);

impl Level {
    pub const COUNT: usize = 2 * Priority::COUNT;

    #[inline]
    pub const fn new(priority: Priority, precedence: Precedence) -> Level {
        Level(2 * priority.rank() as u8 + precedence as u8)
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    #[inline]
    pub fn priority(self) -> Priority {
        Priority::from_rank(self.index() / 2)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Levels(u32);

impl Levels {
    pub const ALL: Levels = Levels((1 << Level::COUNT) - 1);

    /// The levels of every priority more urgent than `priority`.
    #[inline]
    pub const fn above(priority: Priority) -> Levels {
        Levels((1 << Level::new(priority, Precedence::Continuation).0) - 1)
    }

    /// The two levels of `priority`.
    pub const fn of(priority: Priority) -> Levels {
        Levels(0b11 << Level::new(priority, Precedence::Continuation).0)
    }

    #[inline]
    pub fn union(self, other: Levels) -> Levels {
        Levels(self.0 | other.0)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn contains(self, level: Level) -> bool {
        self.0 & (1 << level.0) != 0
    }

    #[inline]
    pub fn insert(&mut self, level: Level) {
        self.0 |= 1 << level.0;
    }

    #[inline]
    pub fn remove(&mut self, level: Level) {
        self.0 &= !(1 << level.0);
    }

    #[inline]
    pub fn within(self, other: Levels) -> Levels {
        Levels(self.0 & other.0)
    }

    #[inline]
    pub fn except(self, other: Levels) -> Levels {
        Levels(self.0 & !other.0)
    }

    #[inline]
    pub fn highest(self) -> Option<Level> {
        (self.0 != 0).then(|| Level(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn without_highest(self) -> Levels {
        Levels(self.0 & self.0.wrapping_sub(1))
    }

    /// Iterates over the levels, most urgent first.
    pub fn iter(self) -> impl Iterator<Item = Level> {
        std::iter::successors(Some(self), |rest| Some(rest.without_highest()))
            .map_while(Levels::highest)
    }
}

/// How far down the priorities a selection may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriorityMask {
    /// Only `Control` and `Input`. No starved priority goes ahead of them.
    Urgent,
    AboveIdle,
    Everything,
}

impl PriorityMask {
    #[inline]
    pub(super) fn levels(self) -> Levels {
        match self {
            PriorityMask::Urgent => Levels::above(Priority::UserBlocking),
            PriorityMask::AboveIdle => Levels::above(Priority::Idle),
            PriorityMask::Everything => Levels::ALL,
        }
    }
}
