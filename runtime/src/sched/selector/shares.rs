//! Shares: a priority earns time while it is passed over, and spends it in short pieces.
//!
//! A priority has a share if the app gave it one, or from when it has been passed over for the
//! starvation limit until the work above it lets up.

use std::time::Duration;

use super::level::{Level, Levels, PriorityMask};
use super::starvation::{StarvationGuard, StarvationLimit};
use crate::sched::priority::Priority;
use crate::util::instant::{Instant, saturating_nanos};

/// A priority runs on its share once it has earned this much time, and is asked to yield once it
/// has used it.
pub const PIECE: Duration = Duration::from_micros(100);

const SHARE_WHEN_STARVED: f64 = 0.05;

/// The longest wait that earns time in full. More would be paid back in one long stretch.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// The same limit for a wait behind urgent tasks. It is lower, since other priorities pay for the
/// time earned.
const LONGEST_WAIT_BEHIND_URGENT: Duration = Duration::from_millis(20);

/// On virtual time a task may take no time, and a piece must still end.
const LEAST_CHARGE: Duration = Duration::from_nanos(100);

#[derive(Clone, Copy, Default)]
struct Account {
    min_share: f64,
    is_starved: bool,
    /// The credit is in nanoseconds. It is negative after a task that overran.
    credit: f64,
    /// This holds from when the credit reaches a piece until it is used up.
    is_spending: bool,
}

impl Account {
    fn limit_to(&mut self, credit: f64) {
        self.credit = self.credit.min(credit.max(nanos(PIECE)));
    }
}

fn nanos(time: Duration) -> f64 {
    saturating_nanos(time) as f64
}

/// The level that is served next.
pub struct Choice {
    pub level: Level,
    pub is_on_share: bool,
}

pub struct Shares {
    guard: StarvationGuard,
    accounts: [Account; Priority::COUNT],
    /// This is `SHARE_WHEN_STARVED`, unless the minimum shares leave too little for that.
    starved_share: f64,
    /// The levels of the priorities that have a share.
    sharing: Levels,
    /// The levels with a share that have been earning since the last choice, and the time of that
    /// choice.
    earning: Levels,
    chosen_at: Instant,
}

impl Shares {
    pub fn new(starvation_limit: StarvationLimit) -> Shares {
        Shares {
            guard: StarvationGuard::new(starvation_limit),
            accounts: Default::default(),
            starved_share: SHARE_WHEN_STARVED,
            sharing: Levels::default(),
            earning: Levels::default(),
            chosen_at: Instant::ZERO,
        }
    }

    pub fn set_min_share(&mut self, priority: Priority, share: f64) {
        self.accounts[priority.rank()].min_share = share;
        self.sharing = self.sharing.union(Levels::of(priority));
        // The time that the minimum shares leave may have to serve the top priority and two starved
        // ones.
        let left = 1.0 - self.accounts.iter().map(|account| account.min_share).sum::<f64>();
        self.starved_share = SHARE_WHEN_STARVED.min(left / 3.0);
    }

    /// The levels that are being passed over, or are earning time.
    pub fn accruing(&self) -> Levels {
        self.guard.passed().union(self.earning)
    }

    /// Notes that a level has run out of tasks.
    #[inline]
    pub fn forget(&mut self, level: Level) {
        self.guard.forget(level);
    }

    /// Notes that the loop has run out of tasks, so that no priority is starved any longer.
    pub fn rest(&mut self) {
        for account in &mut self.accounts {
            account.is_starved = false;
        }
    }

    /// Chooses between `top` and the levels below it that are `waiting`.
    #[inline]
    pub fn choose(
        &mut self,
        top: Level,
        waiting: Levels,
        mask: PriorityMask,
        now: Instant,
    ) -> Choice {
        let funded = if self.sharing.is_empty() { None } else { self.settle(top, waiting, now) };
        let level = funded.unwrap_or_else(|| self.guard.choose(top, waiting, mask, now));
        self.guard.forget(level);
        let is_on_share = level.priority() != top.priority();
        if is_on_share && funded.is_none() {
            self.start_share(level.priority(), now);
        }
        Choice { level, is_on_share }
    }

    pub fn spend(&mut self, priority: Priority, time: Duration) {
        self.accounts[priority.rank()].credit -= nanos(time.max(LEAST_CHARGE));
    }

    /// A priority that has reached the starvation limit starts with at least a piece, whatever it owed.
    fn start_share(&mut self, priority: Priority, now: Instant) {
        let account = &mut self.accounts[priority.rank()];
        (account.is_starved, account.is_spending) = (true, true);
        account.credit = account.credit.max(nanos(PIECE));
        self.sharing = self.sharing.union(Levels::of(priority));
        (self.earning, self.chosen_at) = (self.earning.union(Levels::of(priority)), now);
    }

    /// Brings the accounts up to `now`. Returns the level of `waiting` that goes ahead of `top`.
    fn settle(&mut self, top: Level, waiting: Levels, now: Instant) -> Option<Level> {
        let (earned, elapsed) = (self.earning, (now - self.chosen_at).min(LONGEST_WAIT));
        (self.sharing, self.earning, self.chosen_at) = (Levels::default(), Levels::default(), now);
        let mut funded = None;
        for (account, priority) in self.accounts.iter_mut().zip(Priority::ALL) {
            let (own, is_below_top) = (Levels::of(priority), top.priority().outranks(priority));
            account.is_starved &= is_below_top;
            let share = account.min_share.max(f64::from(account.is_starved) * self.starved_share);
            if share == 0.0 {
                account.credit = 0.0;
                continue;
            }
            self.sharing = self.sharing.union(own);
            if !earned.within(own).is_empty() {
                account.credit += share * nanos(elapsed);
            }
            let level = waiting.within(own).highest().filter(|_| is_below_top);
            // A starved priority earns while it waits for I/O too, so that its next step is prompt.
            if level.is_some() || account.is_starved {
                self.earning = self.earning.union(own);
            }
            let Some(level) = level else {
                account.limit_to(0.0);
                continue;
            };
            let least = if account.is_spending { 1.0 } else { nanos(PIECE) };
            account.is_spending = account.credit >= least;
            if top.priority().is_urgent() {
                account.limit_to(share * nanos(LONGEST_WAIT_BEHIND_URGENT));
            } else if account.is_spending {
                funded = funded.or(Some(level));
            }
        }
        funded
    }
}
