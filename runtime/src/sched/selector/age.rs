//! The order among tasks of one level.

use crate::util::instant::Instant;

/// When a task was queued: the lower, the older.
///
/// An age is the time in nanoseconds, increased just enough to be unique. One number therefore
/// gives both the order and how long the task waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(pub(super) u64);

impl Age {
    pub fn time(self) -> Instant {
        Instant::ZERO.wrapping_plus_nanos(self.0)
    }
}
