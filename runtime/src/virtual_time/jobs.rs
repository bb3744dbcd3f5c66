//! Work on other threads, under a seed.
//!
//! The seed picks the time at which each job runs. The loop then waits for it, so that nothing else
//! runs meanwhile and the outcome is the same on every run.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::PATIENCE;
use crate::blocking::status::Status;
use crate::core::{Core, Local, Location, Presence, context};
use crate::reactor::{Alarm, TimerClass, TimerId};
use crate::sched::priority::Priority;
use crate::sys::threads;
use crate::time::ClockHold;
use crate::util::instant::Instant;

/// A job that has woken a task may be waiting for that task, so the loop waits only this long.
const PATIENCE_AFTER_WAKE: Duration = Duration::from_millis(50);

/// A job starts once the loop has started none for this long, since its thread may be blocked on it.
const LATEST_START: Duration = Duration::from_secs(2);

/// A job keeps this until it has ended, and has sent the loop its answer.
pub struct Running {
    _hold: Arc<Mutex<Option<ClockHold>>>,
    _end: mpsc::Sender<()>,
}

type Submit = Mutex<Option<Box<dyn FnOnce() + Send>>>;

struct Waiting {
    submit: Arc<Submit>,
    status: Arc<Status>,
    location: Location,
    timer: TimerId,
    ended: mpsc::Receiver<()>,
}

struct Jobs {
    /// The key is the job's time and its number.
    waiting: RefCell<BTreeMap<(Instant, u64), Waiting>>,
    last_number: Cell<u64>,
    /// The real time at which the loop last started a job.
    last_start: Arc<Mutex<Instant>>,
    fallback: OnceCell<mpsc::Sender<(Instant, Weak<Submit>)>>,
}

impl Local for Jobs {
    fn new(_: &Core) -> Self {
        Jobs {
            waiting: RefCell::default(),
            last_number: Cell::new(0),
            last_start: Arc::new(Mutex::new(Instant::ZERO)),
            fallback: OnceCell::new(),
        }
    }

    /// Without a seed, these would have started already.
    fn release(&self, _: &Core) {
        for job in self.waiting.take().into_values() {
            submit(&job.submit);
        }
    }
}

/// Whether jobs must be started through [`start_when_due`].
#[inline]
pub fn is_seeded(core: &Core) -> bool {
    core.clock().as_virtual().is_some_and(|clock| clock.is_seeded())
        && core.presence() != Presence::Closing
}

/// Calls `submit`, which gives a job to a pool, at the time that the seed picks.
pub fn start_when_due(
    core: &Core,
    status: Arc<Status>,
    location: Location,
    submit: impl FnOnce(Running) + Send + 'static,
) {
    let delay = core.clock().as_virtual().and_then(|clock| clock.job_time()).unwrap_or_default();
    let jobs = core.local::<Jobs>();
    jobs.last_number.update(|number| number + 1);
    let key = (core.clock().now() + delay, jobs.last_number.get());
    let alarm = Alarm::Call(Box::new(move || context::current(|core| start(core, key))));
    let timer = core.arm(key.0, TimerClass::exact(Priority::default()), alarm);
    let (end, ended) = mpsc::channel();
    let running = Running { _hold: Arc::default(), _end: end };
    *status.clock_hold.lock() = Arc::downgrade(&running._hold);
    let submit = Arc::new(Submit::new(Some(Box::new(move || submit(running)))));
    let spawned = (Instant::real_now(), Arc::downgrade(&submit));
    _ = jobs.fallback.get_or_init(|| start_fallback(jobs.last_start.clone())).send(spawned);
    jobs.waiting.borrow_mut().insert(key, Waiting { submit, status, location, timer, ended });
}

pub fn any_waiting(core: &Core) -> bool {
    core.existing_local::<Jobs>().is_some_and(|jobs| !jobs.waiting.borrow().is_empty())
}

/// Starts the job that is due next, ahead of its time. Returns whether there was one.
pub(super) fn start_next(core: &Core) -> bool {
    let jobs = core.existing_local::<Jobs>();
    let next = jobs.and_then(|jobs| jobs.waiting.borrow().keys().next().copied());
    if let Some(key) = next {
        start(core, key);
    }
    next.is_some()
}

fn start(core: &Core, key: (Instant, u64)) {
    let Some(job) = core.local::<Jobs>().waiting.borrow_mut().remove(&key) else { return };
    core.timers().disarm(job.timer);
    // A job that does not keep the loop alive may never end.
    if job.status.is_daemon() {
        return submit(&job.submit);
    }
    *core.local::<Jobs>().last_start.lock() = Instant::real_now();
    job.status.set_clock_hold(Some(ClockHold::new(core, job.location)));
    let had_mail = core.remote().has_mail();
    submit(&job.submit);
    let give_up_at = Instant::real_now() + PATIENCE;
    while job.ended.recv_timeout(PATIENCE_AFTER_WAKE) == Err(RecvTimeoutError::Timeout)
        && Instant::real_now() < give_up_at
        && (had_mail || !core.remote().has_mail())
    {}
}

fn submit(submit: &Submit) {
    let submit = submit.lock().take();
    if let Some(submit) = submit {
        submit();
    }
}

fn start_fallback(last_start: Arc<Mutex<Instant>>) -> mpsc::Sender<(Instant, Weak<Submit>)> {
    let (sender, jobs) = mpsc::channel::<(Instant, Weak<Submit>)>();
    let run = move || {
        for (spawned, job) in jobs {
            let latest = || spawned.max(*last_start.lock()) + LATEST_START;
            while job.strong_count() > 0 && Instant::real_now() < latest() {
                thread::sleep(PATIENCE_AFTER_WAKE);
            }
            if let Some(job) = job.upgrade() {
                submit(&job);
            }
        }
    };
    // Without this thread, only a loop that blocks on its own job is affected.
    _ = threads::spawn("frameloop-seeded-jobs", run);
    sender
}
