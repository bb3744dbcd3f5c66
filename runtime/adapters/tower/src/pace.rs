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

use frameloop::thread::offload_threads;
use frameloop::time::{self, Instant};
use parking_lot::Mutex;

use crate::fair::TenantKey;
use crate::run_times::RunTimes;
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

impl Threads {
    /// How much `cost` lengthens the backlog of these threads.
    fn spread(self, cost: Duration) -> Duration {
        match self {
            Threads::Loop(_) => cost,
            Threads::Pool => cost.div_f64(offload_threads() as f64),
        }
    }
}

/// What the clones of one layer have booked.
#[derive(Default)]
pub struct Pace {
    costs: HashMap<String, Cost>,
    /// Until when the threads are booked.
    backlogs: HashMap<Threads, Instant>,
    /// How many bookings each tenant holds, and their sum.
    tenants: HashMap<TenantKey, usize>,
    bookings: usize,
}

#[derive(Clone, Copy)]
enum Cost {
    /// The route's first request has awaited something, and has not ended.
    OnTrial,
    Known(Times),
}

/// A time on the threads that run a request, and one on the pool for the work that it offloads.
type Times = [Duration; 2];

/// A request that is to be paced.
pub struct Applicant {
    pub pace: Arc<Mutex<Pace>>,
    pub route: String,
    pub tenant: TenantKey,
    pub threads: Threads,
    pub limit: Duration,
    pub children: Arc<RunTimes>,
}

impl Applicant {
    /// Waits until the request may start. It gives `None` if the request is refused first.
    pub async fn book(self, admission: &Admission) -> Option<Booking> {
        while let Verdict::Waiting(_) = admission.review() {
            if let Some(booked) = self.try_book(admission.waited(), admission.is_light()) {
                return Some(Booking { applicant: self, booked, own: None });
            }
            let retry = self.limit / RETRIES_PER_LIMIT;
            time::sleep(retry.clamp(SHORTEST_RETRY, LONGEST_RETRY)).await;
        }
        None
    }

    fn try_book(&self, waited: Duration, is_light: bool) -> Option<Times> {
        let (pace, now) = (&mut *self.pace.lock(), Instant::now());
        let costs = match pace.costs.get_mut(&self.route) {
            Some(Cost::OnTrial) if waited < self.limit.min(LONGEST_TRIAL) => return None,
            Some(cost @ Cost::OnTrial) => {
                *cost = Cost::Known(Times::default());
                Times::default()
            }
            Some(Cost::Known(costs)) => *costs,
            None => Times::default(),
        };
        // A heavy tenant's bookings must not keep a light one from its share.
        let own = pace.tenants.get(&self.tenant).copied().unwrap_or(0);
        let is_owed = is_light && own * pace.tenants.len() < pace.bookings;
        // Behind a backlog as long as the limit, no request could start until it had all run.
        let is_full = |threads| {
            pace.backlogs.get(&threads).is_some_and(|&until| until - now > self.limit / 2)
                && (threads != Threads::Pool || pace.bookings >= offload_threads())
        };
        if !is_owed && (is_full(self.threads) || !costs[1].is_zero() && is_full(Threads::Pool)) {
            return None;
        }
        for (threads, cost) in self.places().into_iter().zip(costs) {
            let until = pace.backlogs.entry(threads).or_insert(now);
            *until = now.max(*until) + threads.spread(cost);
        }
        pace.tenants.insert(self.tenant, own + 1);
        pace.bookings += 1;
        Some(costs)
    }

    /// The threads on which each of the request's `Times` is spent.
    fn places(&self) -> [Threads; 2] {
        [self.threads, Threads::Pool]
    }
}

/// A request books more as it overruns. Dropping this gives back the time that it has not used.
pub struct Booking {
    applicant: Applicant,
    booked: Times,
    /// The run time of the request's own task, since its first poll ended.
    own: Option<Duration>,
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
            booking.take_if(|booking| booking.ran().contains(&grace));
            polled
        })
        .await;
    }

    fn ran(&self) -> Times {
        let ([on_loop, on_pool], own) =
            (self.applicant.children.get(), self.own.unwrap_or_default());
        [on_loop + own, on_pool].map(|time| time.min(shed::grace(self.applicant.limit)))
    }

    fn count_poll(&mut self, time: Duration, is_pending: bool) {
        let pace = &mut *self.applicant.pace.lock();
        if self.own.is_none() && is_pending {
            pace.costs.entry(self.applicant.route.clone()).or_insert(Cost::OnTrial);
        }
        self.own = Some(self.own.map_or(Duration::ZERO, |own| own + time));
        let ran = self.ran();
        let booked = [0, 1].map(|place| self.booked[place].max(ran[place]));
        self.rebook(pace, booked);
        self.booked = booked;
    }

    /// Changes the backlogs as if `times` had been booked.
    fn rebook(&self, pace: &mut Pace, times: Times) {
        for (place, threads) in self.applicant.places().into_iter().enumerate() {
            if let Some(until) = pace.backlogs.get_mut(&threads) {
                *until = *until + threads.spread(times[place]) - threads.spread(self.booked[place]);
            }
        }
    }
}

impl Drop for Booking {
    fn drop(&mut self) {
        let Applicant { pace, route, tenant, .. } = &self.applicant;
        let (pace, ran) = (&mut *pace.lock(), self.ran());
        self.rebook(pace, ran);
        if self.own.is_some() {
            let costs = match pace.costs.get(route) {
                Some(Cost::Known(costs)) => {
                    [0, 1].map(|place| (costs[place] * (SAMPLES - 1) + ran[place]) / SAMPLES)
                }
                Some(Cost::OnTrial) | None => ran,
            };
            pace.costs.insert(route.clone(), Cost::Known(costs));
        }
        pace.bookings -= 1;
        if let Some(others @ 1..) = pace.tenants.remove(tenant).map(|own| own - 1) {
            pace.tenants.insert(*tenant, others);
        }
    }
}
