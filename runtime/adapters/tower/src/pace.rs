//! Spacing out the starts of requests that await before they compute.
//!
//! Such a request frees its thread at once, so any number could start, and their queue would form
//! where none can be refused. So each start books the time that its route has lately needed after the
//! first poll, and others wait while over half the limit is booked. Bookings run out as time passes, so
//! a route that mostly waits is not held to a number of requests.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use frameloop::time::{self, Instant};
use parking_lot::Mutex;

use crate::fair::TenantKey;
use crate::shed::{self, Admission, Verdict};

/// How long others wait to learn a route's cost from its first request.
const LONGEST_TRIAL: Duration = Duration::from_millis(100);

/// How long a request's run time counts towards its route's cost, unless the limit is longer.
const LONGEST_BOOKING: Duration = Duration::from_secs(2);

/// A request that must wait asks again after the limit divided by this, within these bounds.
const RETRIES_PER_LIMIT: u32 = 16;
const SHORTEST_RETRY: Duration = Duration::from_millis(1);
const LONGEST_RETRY: Duration = Duration::from_millis(25);

/// A route's cost follows about this many of its latest requests.
const SAMPLES: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Threads {
    Loop(ThreadId),
    Pool,
}

/// What the clones of one layer have booked.
#[derive(Default)]
pub struct Pace {
    costs: HashMap<String, Cost>,
    backlogs: HashMap<Threads, Backlog>,
    /// How many bookings each tenant holds, and their sum.
    tenants: HashMap<TenantKey, usize>,
    bookings: usize,
}

#[derive(Clone, Copy)]
enum Cost {
    /// The route's first request has awaited something, and has not ended.
    OnTrial,
    Known(Duration),
}

/// The threads are booked for `length` from `since`.
struct Backlog {
    since: Instant,
    length: Duration,
}

/// A request that is to be paced.
pub struct Applicant {
    pub pace: Arc<Mutex<Pace>>,
    pub route: String,
    pub tenant: TenantKey,
    pub threads: Threads,
    pub limit: Duration,
}

impl Applicant {
    /// Waits until the request may start. It gives `None` if the request is refused first.
    pub async fn book(self, admission: &Admission) -> Option<Booking> {
        while let Verdict::Waiting(_) = admission.review() {
            if let Some(booked) = self.try_book(admission.waited(), admission.is_light()) {
                return Some(Booking { applicant: self, booked, ran: None });
            }
            let retry = self.limit / RETRIES_PER_LIMIT;
            time::sleep(retry.clamp(SHORTEST_RETRY, LONGEST_RETRY)).await;
        }
        None
    }

    fn try_book(&self, waited: Duration, is_light: bool) -> Option<Duration> {
        let (pace, now) = (&mut *self.pace.lock(), Instant::now());
        let cost = match pace.costs.get_mut(&self.route) {
            Some(Cost::OnTrial) if waited < self.limit.min(LONGEST_TRIAL) => return None,
            Some(cost @ Cost::OnTrial) => {
                *cost = Cost::Known(Duration::ZERO);
                Duration::ZERO
            }
            Some(Cost::Known(cost)) => self.spread(*cost),
            None => Duration::ZERO,
        };
        // A heavy tenant's bookings must not keep a light one from its share.
        let own = pace.tenants.get(&self.tenant).copied().unwrap_or(0);
        let is_owed = is_light && own * pace.tenants.len() < pace.bookings;
        let has_free_thread =
            self.threads == Threads::Pool && pace.bookings < frameloop::thread::offload_threads();
        let backlog = pace
            .backlogs
            .entry(self.threads)
            .or_insert(Backlog { since: now, length: Duration::ZERO });
        let left = backlog.length.saturating_sub(now - backlog.since);
        // Behind a backlog as long as the limit, no request could start until it had all run.
        if left > self.limit / 2 && !is_owed && !has_free_thread {
            return None;
        }
        *backlog = Backlog { since: now, length: left + cost };
        pace.tenants.insert(self.tenant, own + 1);
        pace.bookings += 1;
        Some(cost)
    }

    /// How much `cost` lengthens the backlog of the threads that share it.
    fn spread(&self, cost: Duration) -> Duration {
        match self.threads {
            Threads::Loop(_) => cost,
            Threads::Pool => cost.div_f64(frameloop::thread::offload_threads() as f64),
        }
    }
}

/// A request books more as it overruns. Dropping this gives back the time that it has not used.
pub struct Booking {
    applicant: Applicant,
    booked: Duration,
    /// The run time since the first poll ended.
    ran: Option<Duration>,
}

impl Booking {
    /// Runs `request`. The booking ends once that has run for a grace, since it then loses its
    /// seniority. It also ends with age, since what a long stream spends later is no backlog.
    pub async fn run(self, request: impl Future<Output = ()>) {
        let grace = shed::grace(self.applicant.limit);
        let expiry =
            Instant::now() + LONGEST_BOOKING.max(self.applicant.limit.saturating_add(grace));
        let (mut request, mut booking) = (pin!(request), Some(self));
        poll_fn(|cx| {
            let started = Instant::now();
            booking.take_if(|_| started > expiry);
            let polled = request.as_mut().poll(cx);
            if let Some(booking) = &mut booking {
                booking.count_poll(started.elapsed(), polled.is_pending());
            }
            booking.take_if(|booking| booking.ran == Some(grace));
            polled
        })
        .await;
    }

    fn count_poll(&mut self, time: Duration, is_pending: bool) {
        let Applicant { pace, route, threads, limit, .. } = &self.applicant;
        if self.ran.is_none() && is_pending {
            pace.lock().costs.entry(route.clone()).or_insert(Cost::OnTrial);
        }
        let ran = self.ran.map_or(Duration::ZERO, |ran| shed::grace(*limit).min(ran + time));
        self.ran = Some(ran);
        let overrun = self.applicant.spread(ran).saturating_sub(self.booked);
        if !overrun.is_zero()
            && let Some(backlog) = pace.lock().backlogs.get_mut(threads)
        {
            backlog.length += overrun;
            self.booked += overrun;
        }
    }
}

impl Drop for Booking {
    fn drop(&mut self) {
        let Applicant { pace, route, tenant, threads, .. } = &self.applicant;
        let pace = &mut *pace.lock();
        if let Some(backlog) = pace.backlogs.get_mut(threads) {
            let used = self.applicant.spread(self.ran.unwrap_or_default());
            backlog.length = backlog.length.saturating_sub(self.booked.saturating_sub(used));
        }
        if let Some(ran) = self.ran {
            let cost = match pace.costs.get(route) {
                Some(&Cost::Known(cost)) => (cost * (SAMPLES - 1) + ran) / SAMPLES,
                Some(Cost::OnTrial) | None => ran,
            };
            pace.costs.insert(route.clone(), Cost::Known(cost));
        }
        pace.bookings -= 1;
        if let Some(others @ 1..) = pace.tenants.remove(tenant).map(|own| own - 1) {
            pace.tenants.insert(*tenant, others);
        }
    }
}
