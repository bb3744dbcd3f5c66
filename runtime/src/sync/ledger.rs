//! What one loop's waiters for a lock ask of that loop's holders.

use super::party::Urgency;
use crate::ground::priority::Priority;

#[derive(Default)]
pub struct Ledger {
    /// How many wait at each priority: at their own, and at one that they have borrowed.
    waiting: [[usize; 2]; Priority::COUNT],
    /// What the holders have been lent.
    pub lent: Option<Priority>,
    /// Nothing is lent for a moment, to find out what the loan rests on.
    pub is_suspended: bool,
}

impl Ledger {
    pub fn count(&mut self, Urgency { priority, is_borrowed }: Urgency) -> &mut usize {
        &mut self.waiting[priority.rank()][usize::from(is_borrowed)]
    }

    pub fn most_urgent(&self) -> Option<Priority> {
        Priority::ALL.into_iter().find(|priority| self.waiting[priority.rank()] != [0, 0])
    }

    /// Whether the most urgent waiters are so only by loans, which may have come from this lock.
    pub fn rests_on_loans(&self) -> bool {
        self.most_urgent().is_some_and(|priority| self.waiting[priority.rank()][0] == 0)
    }
}
