//! The numbers that name loops and tasks.
//!
//! A [`TaskId`] never names a second task. A [`WakerId`] is short enough to share one word with its
//! loop's tag, and so wraps. That is harmless for a wake, which may be spurious.

use std::num::NonZeroU64;

const IS_64_BIT: bool = usize::BITS >= 64;
const TAG_BITS: u32 = if IS_64_BIT { 16 } else { 8 };
const STAMP_BITS: u32 = if IS_64_BIT { 16 } else { 4 };
const INDEX_BITS: u32 = if IS_64_BIT { 32 } else { 20 };

pub const MAX_LOOPS: usize = 1 << TAG_BITS;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;

/// Slots beyond the task limit, for posts from other threads, which have been accepted already.
const RESERVED_SLOTS: usize = 511;
pub const MAX_TASKS: usize = INDEX_MASK - RESERVED_SLOTS;

/// Names one loop for the life of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopId(pub u64);

/// The part of a `LoopId` that fits in a waker. No two live loops share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoopTag(u16);

impl LoopId {
    #[inline]
    pub fn tag(self) -> LoopTag {
        LoopTag((self.0 as usize % MAX_LOOPS) as u16)
    }
}

/// Tells recent users of one slot apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub u16);

impl Stamp {
    #[inline]
    pub fn next(self) -> Stamp {
        Stamp(((u32::from(self.0) + 1) % (1 << STAMP_BITS)) as u16)
    }
}

/// A slot's index and stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WakerId(pub usize);

impl WakerId {
    #[inline]
    pub fn new(index: u32, stamp: Stamp) -> WakerId {
        WakerId(usize::from(stamp.0) << INDEX_BITS | index as usize)
    }

    #[inline]
    pub fn index(self) -> u32 {
        (self.0 & INDEX_MASK) as u32
    }

    #[inline]
    pub fn stamp(self) -> Stamp {
        Stamp((self.0 >> INDEX_BITS) as u16)
    }

    #[inline]
    pub fn pack(self, tag: LoopTag) -> usize {
        usize::from(tag.0) << (INDEX_BITS + STAMP_BITS) | self.0
    }

    #[inline]
    pub fn unpack(word: usize) -> (LoopTag, WakerId) {
        const BITS: u32 = INDEX_BITS + STAMP_BITS;
        (LoopTag((word >> BITS) as u16), WakerId(word % (1 << BITS)))
    }
}

/// Names one task for the life of its loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub waker: WakerId,
    /// One more than the time of the task's creation in nanoseconds, raised if need be to exceed the
    /// generation of every task that has ended.
    pub generation: NonZeroU64,
}

impl TaskId {
    #[inline]
    pub fn index(self) -> u32 {
        self.waker.index()
    }
}
