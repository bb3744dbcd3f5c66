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
        let backlog = pace
            .backlogs
            .entry(self.threads)
            .or_insert(Backlog { since: now, length: Duration::ZERO });
        let left = backlog.length.saturating_sub(now - backlog.since);
        // Behind a backlog as long as the limit, no request could start until it had all run.
        if left > self.limit / 2 && !is_owed {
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

/// Dropping this replaces the time that was booked with the time that the request ran.
pub struct Booking {
    applicant: Applicant,
    booked: Duration,
    /// The run time since the first poll ended.
    ran: Option<Duration>,
}

impl Booking {
    /// Runs `request`. The booking ends after a grace, since the request then loses its seniority.
    pub async fn run(self, request: impl Future<Output = ()>) {
        let grace = shed::grace(self.applicant.limit);
        let (mut request, mut booking) = (pin!(request), Some(self));
        poll_fn(|cx| {
            let started = Instant::now();
            let polled = request.as_mut().poll(cx);
            if let Some(Booking { applicant, ran, .. }) = &mut booking {
                if ran.is_none() && polled.is_pending() {
                    applicant
                        .pace
                        .lock()
                        .costs
                        .entry(applicant.route.clone())
                        .or_insert(Cost::OnTrial);
                }
                *ran = Some(ran.map_or(Duration::ZERO, |ran| grace.min(ran + started.elapsed())));
            }
            booking.take_if(|booking| booking.ran == Some(grace));
            polled
        })
        .await;
    }
}

impl Drop for Booking {
    fn drop(&mut self) {
        let Applicant { pace, route, tenant, threads, .. } = &self.applicant;
        let pace = &mut *pace.lock();
        if let Some(backlog) = pace.backlogs.get_mut(threads) {
            let used = self.applicant.spread(self.ran.unwrap_or_default());
            backlog.length = (backlog.length + used).saturating_sub(self.booked);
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
