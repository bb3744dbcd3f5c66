//! The numbers that name loops and tasks, and how both fit in one pointer-sized word.

const IS_64_BIT: bool = usize::BITS >= 64;
const TAG_BITS: u32 = if IS_64_BIT { 16 } else { 8 };
const STAMP_BITS: u32 = if IS_64_BIT { 16 } else { 4 };
const INDEX_BITS: u32 = if IS_64_BIT { 32 } else { 20 };

pub const MAX_LOOPS: usize = 1 << TAG_BITS;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;

/// The rest of the numbers are kept for posts from other threads, which have been accepted already.
pub const MAX_TASKS: usize = INDEX_MASK - 511;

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

/// Tells the tasks that have used one slot apart. It wraps, so a match is only very likely: good
/// enough for a wake, which may be spurious, but not for cancelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(u16);

impl Stamp {
    pub const FIRST: Stamp = Stamp(0);

    #[inline]
    pub fn next(self) -> Stamp {
        Stamp(((u32::from(self.0) + 1) % (1 << STAMP_BITS)) as u16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub index: u32,
    pub stamp: Stamp,
}

#[inline]
pub fn pack(tag: LoopTag, task: TaskId) -> usize {
    (usize::from(tag.0) << STAMP_BITS | usize::from(task.stamp.0)) << INDEX_BITS
        | task.index as usize
}

#[inline]
pub fn unpack(word: usize) -> (LoopTag, TaskId) {
    let stamp = Stamp(((word >> INDEX_BITS) % (1 << STAMP_BITS)) as u16);
    let tag = LoopTag((word >> (INDEX_BITS + STAMP_BITS)) as u16);
    (tag, TaskId { index: (word & INDEX_MASK) as u32, stamp })
}
