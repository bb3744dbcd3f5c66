//! Refusing requests that have waited too long to start.
//!
//! As in CoDel, the sign of overload is a wait that stays long, and not the length of a queue. Unlike
//! a network's senders, HTTP clients do not slow down for a few losses, so during overload every
//! request that is past the limit is refused.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use frameloop::time::Instant;
use parking_lot::Mutex;

use crate::fair::{Tenant, TenantKey};

/// CoDel's interval: how long a burst may keep the wait above the limit.
const LEAST_GRACE: Duration = Duration::from_millis(100);

/// How much longer than `limit` the requests of a burst may wait.
pub fn grace(limit: Duration) -> Duration {
    limit.max(LEAST_GRACE)
}

/// The requests of one layer that have not ended.
#[derive(Default)]
pub struct Load {
    /// Each tenant's weight, and its number of requests.
    tenants: BTreeMap<TenantKey, (u32, u64)>,
    requests: u64,
    weight: u64,
    last_arrival: Option<Instant>,
    last_refusal: Option<Instant>,
}

impl Load {
    /// Whether the tenant has fewer requests for its weight than the average.
    fn is_light(&self, tenant: TenantKey) -> bool {
        let (weight, requests) = self.tenants[&tenant];
        u128::from(requests) * u128::from(self.weight)
            < u128::from(self.requests) * u128::from(weight)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The request may go on waiting, and should be judged again after this long.
    Waiting(Duration),
    /// It started after this wait.
    Admitted(Duration),
    /// It was refused after this wait.
    Refused(Duration),
}

/// One request's part in a `Load`.
pub struct Admission {
    load: Arc<Mutex<Load>>,
    tenant: TenantKey,
    limit: Duration,
    arrived: Instant,
    verdict: Mutex<Verdict>,
}

impl Admission {
    pub fn new(load: Arc<Mutex<Load>>, tenant: Tenant, limit: Duration) -> Admission {
        let arrived = Instant::now();
        {
            let load = &mut *load.lock();
            let (_, requests) = load.tenants.entry(tenant.key).or_insert_with(|| {
                load.weight += u64::from(tenant.weight);
                (tenant.weight, 0)
            });
            *requests += 1;
            load.requests += 1;
            load.last_arrival = Some(arrived);
        }
        Admission {
            load,
            tenant: tenant.key,
            limit,
            arrived,
            verdict: Verdict::Waiting(limit).into(),
        }
    }

    pub fn waited(&self) -> Duration {
        self.arrived.elapsed()
    }

    pub fn is_light(&self) -> bool {
        self.load.lock().is_light(self.tenant)
    }

    /// Refuses the request if it has not started and has waited too long.
    pub fn review(&self) -> Verdict {
        self.decide(|verdict, _| verdict)
    }

    /// Says whether the handler may run.
    pub fn start(&self) -> bool {
        let admit = |verdict, waited| match verdict {
            Verdict::Waiting(_) => Verdict::Admitted(waited),
            refused => refused,
        };
        matches!(self.decide(admit), Verdict::Admitted(_))
    }

    fn decide(&self, conclude: impl FnOnce(Verdict, Duration) -> Verdict) -> Verdict {
        let mut verdict = self.verdict.lock();
        if let Verdict::Waiting(_) = *verdict {
            let now = Instant::now();
            *verdict = conclude(self.judge(now), now - self.arrived);
        }
        *verdict
    }

    fn judge(&self, now: Instant) -> Verdict {
        let (limit, waited) = (self.limit, now - self.arrived);
        if waited < limit {
            return Verdict::Waiting(limit - waited);
        }
        let mut load = self.load.lock();
        let (twice, longest) = (limit.saturating_mul(2), limit.saturating_add(grace(limit)));
        let is_overloaded = load.last_refusal.is_some_and(|refusal| now - refusal < grace(limit));
        // A queue that is still being fed after so long is no burst.
        let is_fed = load.last_arrival.is_some_and(|arrival| arrival - self.arrived > limit);
        let is_heavy = !load.is_light(self.tenant);
        if waited >= longest || is_heavy && (is_overloaded || is_fed && waited >= twice) {
            load.last_refusal = Some(now);
            return Verdict::Refused(waited);
        }
        Verdict::Waiting(if waited < twice { twice } else { longest } - waited)
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        let load = &mut *self.load.lock();
        load.requests -= 1;
        if let Some((weight, requests)) = load.tenants.get_mut(&self.tenant) {
            *requests -= 1;
            if *requests == 0 {
                load.weight -= u64::from(*weight);
                load.tenants.remove(&self.tenant);
            }
        }
    }
}
