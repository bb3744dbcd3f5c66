//! The order among tasks of one level.

use crate::util::instant::Instant;

/// When a task was queued: the lower, the older.
///
/// An age is the time in nanoseconds, pushed on just enough to be unique, so one number gives both
/// the order and how long the task waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(pub(super) u64);

impl Age {
    pub fn time(self) -> Instant {
        Instant::from_nanos(self.0)
    }
}
