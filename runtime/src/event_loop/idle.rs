//! Work for when the loop has nothing else to do.
//!
//! ```
//! frameloop::block_on(async {
//!     let mut chores: Vec<u32> = (0..1000).collect();
//!     while !chores.is_empty() {
//!         let deadline = frameloop::idle::next_idle().await;
//!         while !deadline.time_remaining().is_zero() && chores.pop().is_some() {}
//!     }
//! });
//! ```
//!
//! Idle callbacks and tasks of [`Priority::Idle`] share one order of age. Callbacks run in idle
//! periods, and one that is requested during a period waits for the next, which starts no sooner
//! than this one's deadline. So a callback that keeps requesting itself does not burn a core.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::future::poll_fn;
use std::rc::Rc;
use std::time::Duration;

use crate::core::callbacks::{CallbackHandle, CallbackList, Isolated, Key, Registry};
use crate::core::context::{self, WeakCore};
use crate::core::probe::Note;
use crate::core::{Core, Local, Location};
use crate::event_loop::pacing::FrameSchedule;
use crate::sched::priority::Priority;
use crate::sched::resume::Awaited;
use crate::sched::selector::{Age, PriorityMask};
use crate::sched::{Scope, run};
use crate::task::CallbackTask;
use crate::util::instant::Instant;

/// An idle period is short enough that input which arrives during it still feels instant.
const LONGEST_PERIOD: Duration = Duration::from_millis(50);

/// Calls `f` in an idle period.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "requestIdleCallback")]
pub fn request_idle_callback(f: impl FnOnce(IdleDeadline) + 'static) -> CallbackHandle {
    request_idle_callback_with_timeout(Duration::MAX, f)
}

/// Calls `f` in an idle period, or failing that in an ordinary task once `timeout` has passed.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn request_idle_callback_with_timeout(
    timeout: Duration,
    f: impl FnOnce(IdleDeadline) + 'static,
) -> CallbackHandle {
    let location = std::panic::Location::caller();
    context::with("request_idle_callback", |core| {
        request(core, timeout, location, Box::new(|_, deadline| f(deadline)))
    })
}

/// Waits for an idle period, and resumes inside it whatever the task's priority.
///
/// Dropping the future withdraws the request.
///
/// # Panics
///
/// If it is polled outside a loop.
#[track_caller]
pub fn next_idle() -> impl Future<Output = IdleDeadline> + Unpin {
    let (location, mut awaited) = (std::panic::Location::caller(), Awaited::new());
    poll_fn(move |cx| {
        context::with("next_idle", |core| {
            awaited.poll(core, cx, |resume| request(core, Duration::MAX, location, resume))
        })
    })
}

/// How long idle work may go on.
#[derive(Clone)]
pub struct IdleDeadline {
    core: WeakCore,
    /// This is `None` if the callback runs because its timeout passed.
    period: Option<Rc<Period>>,
}

impl IdleDeadline {
    /// The time until the next timer, the next frame or 50 ms into the period, whichever is first.
    /// Within [`run_for`](crate::EventLoop::run_for), it also ends with that.
    ///
    /// It is worked out on each call, so setting a timer or requesting a frame shortens it.
    #[doc(alias = "timeRemaining")]
    pub fn time_remaining(&self) -> Duration {
        match self.core.get().zip(self.period.as_ref()) {
            Some((core, period)) => {
                period.live_deadline(&core).min(core.host().deadline()) - core.clock().query()
            }
            None => Duration::ZERO,
        }
    }

    /// Whether the timeout passed before the loop was idle. If so, no time remains.
    #[doc(alias = "didTimeout")]
    pub fn did_timeout(&self) -> bool {
        self.period.is_none()
    }
}

impl fmt::Debug for IdleDeadline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdleDeadline").field("did_timeout", &self.did_timeout()).finish()
    }
}

type Callback = Box<dyn FnOnce(&Core, IdleDeadline)>;

struct Request {
    callback: Callback,
    age: Age,
    timeout: Cell<Option<Rc<CallbackTask>>>,
}

struct Period {
    started: Instant,
    /// Only callbacks older than this belong to the period.
    fence: Age,
    /// The period ends by this time at the latest.
    limit: Cell<Instant>,
    /// The deadline as last computed. Once a timer that bounded the period has fired, only this
    /// shows that the period has ended.
    last_deadline: Cell<Instant>,
}

impl Period {
    fn live_deadline(&self, core: &Core) -> Instant {
        self.limit
            .get()
            .min(core.timers().next())
            .min(core.local::<FrameSchedule>().expected_frame(core.now()))
    }

    fn end(&self, core: &Core, now: Instant) {
        self.limit.set(self.last_deadline.get().min(now));
        core.probe().note(Note::IdlePeriod(self.started, self.limit.get()));
    }
}

struct Idle {
    core: WeakCore,
    requests: Registry<Request>,
    period: RefCell<Option<Rc<Period>>>,
    /// A pointer, so that a page with no idle callbacks does not link their code.
    run_callback: fn(&Idle, &Core) -> bool,
}

impl Local for Idle {
    fn new(core: &Core) -> Self {
        Idle {
            core: WeakCore::of(core),
            requests: Registry::default(),
            period: RefCell::default(),
            run_callback: Idle::run_callback,
        }
    }

    fn release(&self, core: &Core) {
        if let Some(period) = self.period.take() {
            period.end(core, core.clock().now());
        }
    }
}

impl CallbackList for Idle {
    fn cancel(self: Rc<Self>, key: Key) {
        self.core.update(|core| drop(withdraw(core, key)));
    }

    fn contains(&self, key: Key) -> bool {
        self.requests.contains(key)
    }

    fn set_keep_alive(&self, key: Key, keep_alive: bool) {
        self.core.update(|core| {
            let purpose = ("an idle callback", self.requests.peek(key, Isolated::location));
            self.requests.set_hold(key, keep_alive.then(|| core.liveness().hold(purpose)));
        });
    }
}

fn request(
    core: &Core,
    timeout: Duration,
    location: Location,
    callback: Callback,
) -> CallbackHandle {
    let (now, idle) = (core.clock().now(), core.local::<Idle>());
    let (age, requests) = (core.tasks().fence(now), &idle.requests);
    let key = requests.insert(location, Request { callback, age, timeout: Cell::new(None) });
    idle.set_keep_alive(key, true);
    if let Some(deadline) = (now + timeout).unless_never() {
        let task = CallbackTask::once(core, Scope::default().into(), location, move |core| {
            if let Some(request) = withdraw(core, key) {
                request.into_inner().call(core, None);
            }
        });
        task.set_keep_alive(false);
        task.schedule_at(core, deadline);
        requests.peek(key, |request| request.timeout.set(Some(task)));
    }
    CallbackHandle::of_entry(&idle, key)
}

fn withdraw(core: &Core, key: Key) -> Option<Isolated<Request>> {
    let request = core.existing_local::<Idle>()?.requests.remove(key)?;
    if let Some(timeout) = request.timeout.take() {
        timeout.cancel();
    }
    Some(request)
}

impl Request {
    fn call(self, core: &Core, period: Option<Rc<Period>>) {
        let deadline = IdleDeadline { core: WeakCore::of(core), period };
        core.running().within(Scope::at(Priority::Background), || (self.callback)(core, deadline));
    }
}

impl Idle {
    /// Runs the oldest callback, if it belongs to this period and no idle task is older.
    fn run_callback(&self, core: &Core) -> bool {
        let Some((period, (key, age))) = self.current_period(core).zip(self.oldest()) else {
            return false;
        };
        let is_next = age < period.fence
            && core.now() < period.last_deadline.get()
            && core.tasks().next_age(PriorityMask::Everything).is_none_or(|task| age < task);
        let Some(request) = is_next.then(|| withdraw(core, key)).flatten() else { return false };
        // The callback's own timeout no longer bounds the period.
        period.last_deadline.set(period.live_deadline(core));
        run::unlisted(core, Priority::Idle, request.location(), age, || {
            request.into_inner().call(core, Some(period.clone()));
        });
        // Work that the host cut short goes on in its next call, and need not wait out the period.
        if core.now() >= core.host().deadline() {
            period.last_deadline.set(core.now());
        }
        true
    }

    fn oldest(&self) -> Option<(Key, Age)> {
        let key = self.requests.first()?;
        self.requests.peek(key, |request| (key, request.age))
    }

    /// Ends the period if its deadline has passed, and starts one if callbacks wait for it.
    fn current_period(&self, core: &Core) -> Option<Rc<Period>> {
        let now = core.synchronize();
        let mut period = self.period.take();
        if let Some(over) = period.take_if(|period| now >= period.last_deadline.get()) {
            over.end(core, now);
        }
        if period.is_none() && !self.requests.is_empty() {
            let fence = core.tasks().fence(now);
            let limit = Cell::new(now + LONGEST_PERIOD);
            period =
                Some(Rc::new(Period { started: now, fence, last_deadline: limit.clone(), limit }));
        }
        if let Some(period) = &period {
            period.last_deadline.set(period.live_deadline(core));
        }
        self.period.replace(period.clone());
        period
    }
}

/// Runs the oldest idle task or eligible callback. Returns whether there was one.
pub(crate) fn run_one(core: &Core) -> bool {
    #[cfg(target_family = "wasm")]
    if super::page::holds_back_idle_work(core) {
        return false;
    }
    if core.existing_local::<Idle>().is_some_and(|idle| (idle.run_callback)(&idle, core)) {
        return true;
    }
    let Some(pick) = core.tasks().pick(PriorityMask::Everything, core.now()) else {
        return false;
    };
    run::task(core, &pick);
    true
}

/// When a waiting callback can next run, or `NEVER`.
pub(crate) fn next_chance(core: &Core) -> Instant {
    let Some(idle) = core.existing_local::<Idle>() else { return Instant::NEVER };
    let oldest = idle.oldest().map(|(_, age)| age);
    match (oldest, &*idle.period.borrow()) {
        (None, _) => Instant::NEVER,
        (Some(age), Some(period)) if age > period.fence => period.last_deadline.get(),
        (Some(_), _) => Instant::ZERO,
    }
}
