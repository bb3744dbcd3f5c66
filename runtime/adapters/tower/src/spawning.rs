//! The layer that gives each request a task of its own, to offload it, share it out or shed it.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread;
use std::time::Duration;

use axum::BoxError;
use axum::body::Bytes;
use axum::extract::MatchedPath;
use axum::response::{IntoResponse, Response};
use frameloop::{supervision, time};
use futures_lite::future;
use http::header::RETRY_AFTER;
use http::request::Parts;
use http::{Request, StatusCode};
use http_body::Body;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tower_layer::Layer;
use tower_service::Service;
use tracing::Instrument;

use crate::fair::{Scheduler, Tenant, TenantKey};
use crate::pace::{Applicant, Pace, Threads};
use crate::relay;
use crate::run_times::RunTimes;
use crate::service::{PriorityLayer, assert_in_loop};
use crate::shed::{self, Admission, Load, Verdict};

type FromRequest<T> = Arc<dyn Fn(&Parts) -> T + Send + Sync>;

/// A [`PriorityLayer`] that runs each request's handler and body in a task of their own.
///
/// A client that leaves cancels that task, and a handler that has not started by then never runs. An
/// HTTP/1 client's leaving shows only after its body, so [`serve`](crate::serve) reads up to 256 KiB of
/// that ahead. A handler that panics is answered with 500.
///
/// Clones share their tenants' accounts and their view of the load, on every thread. So give clones of
/// one layer to all the routes that should share a priority.
#[derive(Clone)]
pub struct SpawnLayer {
    route: PriorityLayer,
    placement: Placement,
    key: Option<FromRequest<TenantKey>>,
    weight: FromRequest<u32>,
    limit: Option<Duration>,
    scheduler: Arc<Scheduler>,
    load: Arc<Mutex<Load>>,
    pace: Arc<Mutex<Pace>>,
}

#[derive(Clone, Copy, Debug)]
enum Placement {
    Loop,
    Pool,
}

/// What a layer leaves in a request's extensions, for the layers inside it.
#[derive(Clone)]
struct Outer {
    /// The accounts and the tenant of the nearest layer that has keys.
    sharing: Option<(Arc<Scheduler>, Tenant)>,
    children: Arc<RunTimes>,
    /// What the request has been paced by already.
    paces: Vec<Arc<Mutex<Pace>>>,
}

impl PriorityLayer {
    /// Runs the handler and its body on the pool. See [`SpawnLayer::offload`].
    pub fn offload(self) -> SpawnLayer {
        self.spawning().offload()
    }

    /// Shares the priority's time equally between keys. See [`SpawnLayer::fair_by`].
    pub fn fair_by<K: Hash + Eq + Send>(
        self,
        key: impl Fn(&Parts) -> K + Send + Sync + 'static,
    ) -> SpawnLayer {
        self.spawning().fair_by(key)
    }

    /// Refuses requests during overload. See [`SpawnLayer::shed_after`].
    pub fn shed_after(self, limit: Duration) -> SpawnLayer {
        self.spawning().shed_after(limit)
    }

    fn spawning(self) -> SpawnLayer {
        SpawnLayer {
            route: self,
            placement: Placement::Loop,
            key: None,
            weight: Arc::new(|_| 1),
            limit: None,
            scheduler: Arc::default(),
            load: Arc::default(),
            pace: Arc::default(),
        }
    }
}

impl SpawnLayer {
    /// Runs the handler and its body [on the pool](frameloop::offload), where they may compute for as
    /// long as they like. A body is made at most four frames ahead of its client.
    ///
    /// A request first waits for a thread at this layer's priority. A `PriorityLayer` inside this one
    /// then gives the rest of it that layer's priority, still on the pool.
    pub fn offload(self) -> SpawnLayer {
        SpawnLayer { placement: Placement::Pool, ..self }
    }

    /// Shares the priority's time equally between keys, however many requests each has.
    ///
    /// The time of each poll is charged to its key, on whichever thread, and the key that has used
    /// least goes next. So is whatever the request starts with frameloop's `spawn`, `spawn_at`,
    /// `TaskBuilder::spawn`, `TaskGroup`, `offload` or `spawn_blocking`. `tokio::spawn` escapes it.
    ///
    /// A blocking job, a task in a `TaskQueue`, or a part of a handler at a higher priority is charged but
    /// never held back, nor is a task that has just been given a lock. The boosted holder of one of frameloop's locks does not wait behind its old
    /// priority. A layer inside this one that has no keys of its own uses these.
    ///
    /// A thread of the pool waits up to 3 ms for the next request of a key that is behind, and in all for
    /// at most a 32nd of its time. Otherwise a client that sends one request after another would always
    /// find the thread just given away. A loop never waits.
    ///
    /// A key is not kept, and is known only by a secret 128-bit hash, so its `Hash` must cover all that
    /// its `Eq` does. One with no requests is forgotten as soon as the others have caught up with it.
    pub fn fair_by<K: Hash + Eq + Send>(
        self,
        key: impl Fn(&Parts) -> K + Send + Sync + 'static,
    ) -> SpawnLayer {
        let (high, low) = (RandomState::new(), RandomState::new());
        let hash =
            move |key: K| u128::from(high.hash_one(&key)) << 64 | u128::from(low.hash_one(&key));
        SpawnLayer { key: Some(Arc::new(move |request| hash(key(request)))), ..self }
    }

    /// Gives each of [`fair_by`](Self::fair_by)'s keys time in proportion to the weight of its latest
    /// request. The default is 1.
    ///
    /// # Panics
    ///
    /// A request whose weight is zero panics.
    pub fn weighted_by(self, weight: impl Fn(&Parts) -> u32 + Send + Sync + 'static) -> SpawnLayer {
        SpawnLayer { weight: Arc::new(weight), ..self }
    }

    /// Answers 503 with `Retry-After`, without running the handler, once requests have kept waiting
    /// longer than `limit` to start.
    ///
    /// A burst is served if it clears within a *grace* beyond the limit: the limit again, and at least
    /// 100 ms. Overload begins when a request outwaits that, or waits twice the limit while more keep
    /// coming. Each request is then refused at the limit, until none has been for a grace. A
    /// [key](Self::fair_by) with fewer requests for its weight than the average keeps its grace.
    ///
    /// A request that yields stays ahead of its key's later ones until it has run for a grace.
    ///
    /// A handler may await first and compute later. So a request also waits to start while those that
    /// have started are expected to compute for over half the limit, going by their routes' latest
    /// requests. What they spawn or offload counts too, but their blocking jobs do not. Until a route's
    /// first request has ended, its others wait for up to 100 ms.
    pub fn shed_after(self, limit: Duration) -> SpawnLayer {
        SpawnLayer { limit: Some(limit), ..self }
    }

    async fn respond<S, In, Out>(
        self: Arc<Self>,
        mut service: S,
        request: Request<In>,
    ) -> Result<Response, S::Error>
    where
        S: Service<Request<In>, Response = http::Response<Out>, Future: Send, Error: Send>,
        S: Send + 'static,
        In: Send + 'static,
        Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        assert_in_loop();
        let (mut parts, body) = request.into_parts();
        let has_booked = |outer: &Outer| outer.paces.iter().any(|it| Arc::ptr_eq(it, &self.pace));
        let is_paced = parts.extensions.get().is_some_and(has_booked);
        let Outer { sharing, children, .. } = self.enclose(&mut parts);
        let (scheduler, tenant) =
            sharing.unwrap_or_else(|| (self.scheduler.clone(), Tenant { key: 0, weight: 1 }));
        let limit = self.limit.unwrap_or(Duration::MAX);
        let admission = Arc::new(Admission::new(self.load.clone(), tenant, limit));
        let ((sender, head), theirs) = (oneshot::channel(), admission.clone());
        let threads = match self.placement {
            Placement::Loop if !supervision::is_offloaded() => {
                Threads::Loop(thread::current().id())
            }
            _ => Threads::Pool,
        };
        let applicant = self.limit.filter(|_| !is_paced).map(|limit| {
            let route = parts.extensions.get().map_or("", MatchedPath::as_str).to_owned();
            let (pace, children) = (self.pace.clone(), children.clone());
            Applicant { pace, route, tenant: tenant.key, threads, limit, children }
        });
        let exchange = async move {
            let handle = async {
                if theirs.start() {
                    let handler = service.call(Request::from_parts(parts, body));
                    relay::send(handler, sender).await;
                }
            };
            let Some(applicant) = applicant else { return handle.await };
            if let Some(booking) = applicant.book(&theirs).await {
                booking.run(handle).await;
            }
        };
        // Requests that yield stay first, so that the backlog is of those that can be refused.
        let seniority = self.limit.map_or(Duration::ZERO, shed::grace);
        let ticket = scheduler.ticket(tenant, seniority, children);
        let PriorityLayer { priority, location } = self.route;
        let task = match threads {
            Threads::Loop(_) => {
                supervision::spawn(ticket, priority, location, exchange.in_current_span())
            }
            Threads::Pool => supervision::offload(ticket, priority, location, exchange),
        };
        let task = task.abort_on_drop();
        let head = future::or(async { head.await.ok() }, self.refusal(&admission)).await;
        let verdict = admission.review();
        if let Verdict::Admitted(wait) | Verdict::Refused(wait) = verdict {
            supervision::record_wait(priority, wait);
        }
        let mut response = match (head, verdict) {
            (Some(head), _) => head?.into_response(task),
            (None, Verdict::Refused(_)) => return Ok(unavailable(limit)),
            (None, _) => return Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response()),
        };
        response.extensions_mut().get_or_insert(self.route);
        Ok(response)
    }

    /// Makes this the request's nearest layer.
    fn enclose(&self, request: &mut Parts) -> Outer {
        let (inherited, children, mut paces) = match request.extensions.remove() {
            Some(Outer { sharing, children, paces }) => (sharing, Some(children), paces),
            None => (None, None, Vec::new()),
        };
        paces.extend(self.limit.map(|_| self.pace.clone()));
        let own = self.key.as_ref().map(|key| {
            let tenant = Tenant { key: key(request), weight: (self.weight)(request) };
            assert!(tenant.weight > 0, "frameloop-tower: `weighted_by` must give at least 1");
            (self.scheduler.clone(), tenant)
        });
        let this =
            Outer { sharing: own.or(inherited), children: RunTimes::within(children), paces };
        request.extensions.insert(this.clone());
        this
    }

    /// Gives `None` once the request has been refused, which may be never.
    async fn refusal<T>(&self, admission: &Admission) -> Option<T> {
        loop {
            match admission.review() {
                Verdict::Waiting(time) if self.limit.is_some() => time::sleep(time).await,
                Verdict::Refused(_) => return None,
                _ => future::pending().await,
            }
        }
    }
}

fn unavailable(limit: Duration) -> Response {
    let seconds = shed::grace(limit).as_secs_f64().ceil().to_string();
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, seconds)], "overloaded\n").into_response()
}

impl fmt::Debug for SpawnLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("SpawnLayer");
        fields.field("route", &self.route).field("placement", &self.placement);
        fields.field("shed_after", &self.limit).finish_non_exhaustive()
    }
}

impl<S> Layer<S> for SpawnLayer {
    type Service = SpawnService<S>;

    fn layer(&self, inner: S) -> SpawnService<S> {
        SpawnService { inner, layer: Arc::new(self.clone()) }
    }
}

/// The service of a [`SpawnLayer`].
#[derive(Clone, Debug)]
pub struct SpawnService<S> {
    inner: S,
    layer: Arc<SpawnLayer>,
}

impl<S, In, Out> Service<Request<In>> for SpawnService<S>
where
    S: Service<Request<In>, Response = http::Response<Out>, Future: Send, Error: Send>,
    S: Clone + Send + 'static,
    In: Send + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The task takes the service that is ready, since even its `call` must wait for a turn.
        let spare = self.inner.clone();
        let ready = std::mem::replace(&mut self.inner, spare);
        Box::pin(self.layer.clone().respond(ready, request))
    }
}
