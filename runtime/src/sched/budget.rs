//! A share of the thread's time, kept as a balance that running drains and waiting refills.

use std::time::Duration;

use crate::util::instant::Instant;

/// A queue that has been idle may spend its share of this much time in one burst.
const BURST_WINDOW: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Budget {
    share: f64,
    /// When the time spent so far will have been earned. This lies in the past while there is
    /// credit.
    paid_up_at: Instant,
}

impl Budget {
    /// A budget with full credit. `share` must be above zero and at most one.
    pub fn new(share: f64) -> Budget {
        Budget { share, paid_up_at: Instant::ZERO }
    }

    /// This budget at another share. The time that it owes is then earned at that share.
    pub fn with_share(self, share: f64, now: Instant) -> Budget {
        let time_to_earn = (self.paid_up_at.nanos_since(now) as f64 * self.share / share) as u64;
        Budget { share, paid_up_at: self.paid_up_at.min(now).plus_nanos(time_to_earn) }
    }

    /// Charges for a run. If that overdraws the budget, returns when the debt is repaid.
    pub fn charge(&mut self, started: Instant, ended: Instant) -> Option<Instant> {
        let time_to_earn = (ended.nanos_since(started) as f64 / self.share) as u64;
        self.paid_up_at = self.paid_up_at.max(started - BURST_WINDOW).plus_nanos(time_to_earn);
        (self.paid_up_at > ended).then_some(self.paid_up_at)
    }
}
