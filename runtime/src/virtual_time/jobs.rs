//! Work on other threads, which holds the clock while it is on a pool.
//!
//! A seed picks the time at which each job runs. The loop then waits for it, so that nothing else
//! runs meanwhile and the outcome is the same on every run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::Duration;

use parking_lot::Mutex;

use super::LONGEST_WAIT;
use crate::blocking::job::update_holds;
use crate::blocking::pool::Work;
use crate::blocking::status::Status;
use crate::core::{Core, Local, Presence, context};
use crate::reactor::{Alarm, TimerClass, TimerId};
use crate::remote::send;
use crate::sched::priority::Priority;
use crate::sys::threads;
use crate::util::instant::Instant;

/// A job that has woken a task may be waiting for that task, so the loop waits only this long.
const WAIT_AFTER_WAKE: Duration = Duration::from_millis(50);

/// A job starts once the loop has started none for this long, since its thread may be blocked on it.
const LATEST_START: Duration = Duration::from_secs(2);

/// A job whose time has not come.
struct Waiting {
    status: Arc<Status>,
    /// This is `None` if the job has been started from another thread.
    work: Option<Work>,
    /// The real time since which the job has waited.
    since: Instant,
    timer: TimerId,
    /// This is closed once the work has ended, and has sent the loop its outcome.
    ended: mpsc::Receiver<()>,
}

/// A job's time, and its number.
type Key = (Instant, u64);

#[derive(Default)]
struct Schedule {
    waiting: BTreeMap<Key, Waiting>,
    last_number: u64,
    /// The real time at which the loop last started a job.
    last_start: Option<Instant>,
}

struct Jobs {
    schedule: Arc<Mutex<Schedule>>,
    /// Dropping this ends the thread that starts the jobs of a blocked loop.
    _stop: mpsc::Sender<()>,
}

impl Local for Jobs {
    fn new(_: &Core) -> Self {
        let (schedule, (_stop, stopped)) = (Arc::<Mutex<Schedule>>::default(), mpsc::channel());
        let theirs = schedule.clone();
        // Without this thread, only a loop that blocks on its own job is affected.
        _ = threads::spawn("frameloop-seeded-jobs", move || {
            while stopped.recv_timeout(WAIT_AFTER_WAKE) == Err(Timeout) {
                let mut schedule = theirs.lock();
                let overdue = Instant::real_now() - LATEST_START;
                if schedule.last_start < Some(overdue) {
                    for job in schedule.waiting.values_mut().filter(|job| job.since < overdue) {
                        job.submit();
                    }
                }
            }
        });
        Jobs { schedule, _stop }
    }

    /// Without a seed, these would have started already.
    fn release(&self, _: &Core) {
        for job in self.schedule.lock().waiting.values_mut() {
            job.submit();
        }
    }
}

impl Waiting {
    fn submit(&mut self) {
        if let Some(work) = self.work.take() {
            self.status.submit(work);
        }
    }
}

/// Gives `work` to the job's pool: at once, or under a seed at the time that it picks.
pub fn submit(core: &Core, status: Arc<Status>, work: Work) {
    let ((end, ended), theirs) = (mpsc::channel(), status.clone());
    let work = Box::new(move |class| {
        work(class);
        // An offloaded future that goes on lets go of the clock until its next wake.
        if !theirs.has_ended() {
            send::command(&theirs.remote.clone(), move |core| update_holds(core, &theirs, -1));
        }
        drop(end);
    });
    let clock = core.clock().as_virtual().filter(|_| core.presence() != Presence::Closing);
    let Some(delay) = clock.and_then(|clock| clock.job_time()) else {
        update_holds(core, &status, 1);
        return status.submit(work);
    };
    let jobs = core.local::<Jobs>();
    let mut schedule = jobs.schedule.lock();
    schedule.last_number += 1;
    let key = (core.clock().now() + delay, schedule.last_number);
    let alarm = Alarm::Call(Box::new(move || context::current(|core| start(core, key))));
    let timer = core.arm(key.0, TimerClass::exact(Priority::default()), alarm);
    let job = Waiting { status, work: Some(work), since: Instant::real_now(), timer, ended };
    schedule.waiting.insert(key, job);
}

fn next_due(core: &Core) -> Option<Key> {
    core.existing_local::<Jobs>()?.schedule.lock().waiting.keys().next().copied()
}

/// Whether any job is on a pool, or waits for its seed to start it.
pub fn any_under_way(core: &Core) -> bool {
    next_due(core).is_some() || core.clock_holds().any()
}

/// Starts the job that is due next, ahead of its time. Returns whether there was one.
pub(super) fn start_next(core: &Core) -> bool {
    let Some(key) = next_due(core) else { return false };
    start(core, key);
    true
}

fn start(core: &Core, key: Key) {
    let schedule = &core.local::<Jobs>().schedule;
    let Some(mut job) = schedule.lock().waiting.remove(&key) else { return };
    core.timers().disarm(job.timer);
    update_holds(core, &job.status, 1);
    // A job that does not keep the loop alive may never end.
    if job.status.is_daemon() {
        return job.submit();
    }
    schedule.lock().last_start = Some(Instant::real_now());
    let had_mail = core.remote().has_mail();
    job.submit();
    let give_up_at = Instant::real_now() + LONGEST_WAIT;
    while job.ended.recv_timeout(WAIT_AFTER_WAKE) == Err(Timeout)
        && Instant::real_now() < give_up_at
        && (had_mail || !core.remote().has_mail())
    {}
}
