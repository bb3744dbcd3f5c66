//! Minimum shares: a priority earns time while it is passed over, and spends it in short pieces.

use std::time::Duration;

use super::level::{Level, Levels};
use crate::ground::instant::{Instant, saturating_nanos};
use crate::ground::priority::Priority;

/// A priority goes out of turn once it has earned this, and is asked to yield once it has used it.
pub const PIECE: Duration = Duration::from_micros(100);

/// The longest wait that earns time in full. More would be paid back in one long stretch.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// The same for a wait behind urgent tasks, which is at the expense of those who did not cause it.
const LONGEST_WAIT_BEHIND_URGENT: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Default)]
struct Account {
    share: f64,
    /// In nanoseconds. It is negative after a task that overran.
    credit: f64,
    /// From when the credit reaches a piece until it is used up.
    is_spending: bool,
}

impl Account {
    fn earned_in(&self, time: Duration) -> f64 {
        self.share * nanos(time)
    }

    fn limit_to(&mut self, credit: f64) {
        self.credit = self.credit.min(credit.max(nanos(PIECE)));
    }
}

fn nanos(time: Duration) -> f64 {
    saturating_nanos(time) as f64
}

pub struct Shares {
    is_in_use: bool,
    accounts: [Account; Priority::COUNT],
    /// The levels with a share that the last choice passed over or served, and when that was.
    earning: Levels,
    chosen_at: Instant,
}

impl Shares {
    pub fn new() -> Shares {
        Shares {
            is_in_use: false,
            accounts: Default::default(),
            earning: Levels::default(),
            chosen_at: Instant::DAWN,
        }
    }

    pub fn set(&mut self, priority: Priority, share: f64) {
        self.is_in_use = true;
        self.accounts[priority.rank()].share = share;
    }

    pub fn earning(&self) -> Levels {
        self.earning
    }

    /// Brings the accounts up to `now`. Returns the level of `waiting` that goes ahead of `top`.
    #[inline]
    pub fn choose(&mut self, top: Level, waiting: Levels, now: Instant) -> Option<Level> {
        if !self.is_in_use {
            return None;
        }
        let (earned, elapsed) = (self.earning, (now - self.chosen_at).min(LONGEST_WAIT));
        (self.earning, self.chosen_at) = (Levels::default(), now);
        let mut chosen = None;
        let accounts = self.accounts.iter_mut().zip(Priority::ALL);
        for (account, priority) in accounts.filter(|(account, _)| account.share > 0.0) {
            let own = Levels::of(priority);
            if !earned.within(own).is_empty() {
                account.credit += account.earned_in(elapsed);
            }
            let level = waiting.within(own).highest().filter(|_| top.priority() != priority);
            let Some(level) = level else {
                account.limit_to(0.0);
                continue;
            };
            self.earning.insert(level);
            let least = if account.is_spending { 1.0 } else { nanos(PIECE) };
            account.is_spending = account.credit >= least;
            if top.priority().is_urgent() {
                account.limit_to(account.earned_in(LONGEST_WAIT_BEHIND_URGENT));
            } else if account.is_spending {
                chosen = chosen.or(Some(level));
            }
        }
        chosen
    }

    pub fn spend(&mut self, priority: Priority, time: Duration) {
        self.accounts[priority.rank()].credit -= nanos(time);
    }
}
