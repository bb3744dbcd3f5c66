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
use crate::time::ClockHold;
use crate::util::instant::Instant;

/// A job that has woken a task may be waiting for that task, so the loop waits only this long.
const PATIENCE_AFTER_WAKE: Duration = Duration::from_millis(50);

/// A job starts after this much real time in any case, since the loop's thread may be blocked on it.
const LATEST_START: Duration = Duration::from_secs(2);

/// A job keeps this until it has ended, and has sent the loop its answer.
#[derive(Default)]
pub struct Running {
    _hold: Option<ClockHold>,
    _end: Option<mpsc::Sender<()>>,
}

type Submit = Mutex<Option<Box<dyn FnOnce(Running) + Send>>>;

struct Waiting {
    submit: Arc<Submit>,
    status: Arc<Status>,
    location: Location,
    timer: TimerId,
}

#[derive(Default)]
struct Jobs {
    /// The key is the job's time and its number.
    waiting: RefCell<BTreeMap<(Instant, u64), Waiting>>,
    last_number: Cell<u64>,
    fallback: OnceCell<mpsc::Sender<(Instant, Weak<Submit>)>>,
}

impl Local for Jobs {
    fn new(_: &Core) -> Self {
        Jobs::default()
    }

    /// Without a seed, these would have started already.
    fn release(&self, _: &Core) {
        for job in self.waiting.take().into_values() {
            submit(&job.submit, Running::default());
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
    let submit = Arc::new(Submit::new(Some(Box::new(submit))));
    let latest = (Instant::real_now() + LATEST_START, Arc::downgrade(&submit));
    _ = jobs.fallback.get_or_init(start_fallback).send(latest);
    jobs.waiting.borrow_mut().insert(key, Waiting { submit, status, location, timer });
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
        return submit(&job.submit, Running::default());
    }
    let ((end, ended), had_mail) = (mpsc::channel(), core.remote().has_mail());
    submit(
        &job.submit,
        Running { _hold: Some(ClockHold::new(core, job.location)), _end: Some(end) },
    );
    let give_up_at = Instant::real_now() + PATIENCE;
    while ended.recv_timeout(PATIENCE_AFTER_WAKE) == Err(RecvTimeoutError::Timeout)
        && Instant::real_now() < give_up_at
        && (had_mail || !core.remote().has_mail())
    {}
}

fn submit(submit: &Submit, running: Running) {
    let submit = submit.lock().take();
    if let Some(submit) = submit {
        submit(running);
    }
}

fn start_fallback() -> mpsc::Sender<(Instant, Weak<Submit>)> {
    let (sender, jobs) = mpsc::channel::<(Instant, Weak<Submit>)>();
    let run = move || {
        for (latest, job) in jobs {
            while job.strong_count() > 0 && Instant::real_now() < latest {
                thread::sleep(PATIENCE_AFTER_WAKE);
            }
            if let Some(job) = job.upgrade() {
                submit(&job, Running::default());
            }
        }
    };
    // Without this thread, only a loop that blocks on its own job is affected.
    _ = thread::Builder::new().name("frameloop-seeded-jobs".into()).spawn(run);
    sender
}
