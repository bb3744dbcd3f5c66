//! What any thread can know of a job, so that a loop's end can wait for its jobs and its workers'.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use slab::Slab;

use super::pool;
use crate::core::shutdown::Awaited;
use crate::sched::priority::Priority;
use crate::sys::PerProcess;
use crate::task::LoopId;
use crate::time::ClockHold;

/// What a job does, which decides what happens once nobody waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    /// It changes nothing. It is withdrawn if it is still queued, and no exit waits for it.
    Read,
    /// It changes the file system. It is never withdrawn, and an exit waits for it.
    Write,
    /// It came from `spawn_blocking`. Only an abort withdraws it, and an exit waits for it.
    User,
}

pub struct Status {
    owner: LoopId,
    pub(super) kind: JobKind,
    is_aborted: AtomicBool,
    /// `set_keep_alive(false)` clears this.
    delays_exit: AtomicBool,
    has_ended: AtomicBool,
    /// The job's priority, if that may have changed since it was spawned.
    new_priority: Mutex<Option<Priority>>,
    /// Under a seed, where the job's hold on the clock is kept while it runs.
    pub clock_hold: Mutex<Weak<Mutex<Option<ClockHold>>>>,
}

/// The jobs of every loop that have not ended.
static UNFINISHED: PerProcess<Mutex<Slab<Arc<Status>>>> = PerProcess::new(Mutex::default);

thread_local! {
    static RUNNING: RefCell<Option<Arc<Status>>> = const { RefCell::new(None) };
}

/// Within a blocking job or an offloaded future, whether its result is no longer wanted: its handle has been aborted, or
/// its loop is being dropped. A long job should ask now and then, and return early.
///
/// A job whose handle was merely dropped is still wanted. Outside any job this is false.
pub fn is_aborted() -> bool {
    RUNNING.with_borrow(|job| job.as_ref().is_some_and(|job| job.is_aborted()))
}

/// Within a job, says that no exit need wait for it after all.
pub fn let_exit_go_ahead() {
    if let Some(job) = RUNNING.with_borrow(Clone::clone) {
        job.set_delays_exit(false);
    }
}

/// Lists a job as unfinished until this is dropped.
pub(super) struct Listing(usize);

impl Drop for Listing {
    fn drop(&mut self) {
        let status = UNFINISHED.get().lock().remove(self.0);
        status.has_ended.store(true, Ordering::Release);
    }
}

impl Status {
    pub(super) fn new(owner: LoopId, kind: JobKind) -> (Arc<Status>, Listing) {
        let status = Arc::new(Status {
            owner,
            kind,
            is_aborted: false.into(),
            delays_exit: (kind != JobKind::Read).into(),
            has_ended: false.into(),
            new_priority: Mutex::new(None),
            clock_hold: Mutex::default(),
        });
        (status.clone(), Listing(UNFINISHED.get().lock().insert(status)))
    }

    pub(super) fn abort(&self) {
        self.is_aborted.store(true, Ordering::SeqCst);
    }

    pub fn is_aborted(&self) -> bool {
        self.is_aborted.load(Ordering::SeqCst)
    }

    /// Makes this the thread's running job until the guard is dropped.
    pub fn enter(self: &Arc<Self>) -> impl Sized + use<> {
        struct Leave;

        impl Drop for Leave {
            fn drop(&mut self) {
                RUNNING.set(None);
            }
        }

        RUNNING.set(Some(self.clone()));
        Leave
    }

    pub fn set_delays_exit(&self, delays_exit: bool) {
        self.delays_exit.store(delays_exit, Ordering::Release);
        if self.is_daemon() {
            self.set_clock_hold(None);
        }
    }

    /// Does nothing once the job has ended, or without a seed.
    pub fn set_clock_hold(&self, hold: Option<ClockHold>) {
        let place = self.clock_hold.lock().upgrade();
        if let Some(place) = place {
            let _old = std::mem::replace(&mut *place.lock(), hold);
        }
    }

    pub(super) fn new_priority(&self) -> Option<Priority> {
        *self.new_priority.lock()
    }

    pub(super) fn note_priority(&self, priority: Priority) {
        *self.new_priority.lock() = Some(priority);
    }

    /// Whether the user has said that the job may never end.
    pub fn is_daemon(&self) -> bool {
        self.kind == JobKind::User && !self.delays_exit.load(Ordering::Acquire)
    }

    /// Whether an exit must still wait for the job.
    pub fn delays_exit(&self) -> bool {
        self.delays_exit.load(Ordering::Acquire) && !self.has_ended.load(Ordering::Acquire)
    }
}

/// The jobs that a loop's end waits for.
pub struct AwaitedJobs(Vec<Arc<Status>>);

impl AwaitedJobs {
    /// The jobs of the loop `owner` that delay an exit now.
    pub fn of(owner: LoopId) -> AwaitedJobs {
        let unfinished = UNFINISHED.get().lock();
        let jobs = unfinished.iter().map(|(_, job)| job);
        AwaitedJobs(jobs.filter(|job| job.owner == owner && job.delays_exit()).cloned().collect())
    }

    pub fn has(&self, kind: JobKind) -> bool {
        self.0.iter().any(|job| job.kind == kind)
    }

    pub fn keep_only(&mut self, kind: JobKind) {
        self.0.retain(|job| job.kind == kind);
    }

    pub fn abort(&self) {
        for job in &self.0 {
            job.abort();
        }
    }

    /// What is left to wait for, if anything.
    pub fn awaited(&mut self) -> Option<Awaited> {
        self.0.retain(|job| job.delays_exit());
        if self.0.is_empty() {
            return None;
        }
        // The system may have refused these jobs a thread, and no task is left to ask again.
        pool::grow();
        Some(if self.has(JobKind::Write) { Awaited::Write } else { Awaited::Job })
    }
}
