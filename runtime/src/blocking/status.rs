//! What any thread can know of a job, and do with it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::job::retry_if_refused;
use super::pool::{self, BLOCKING, Class, OFFLOAD, Pool, Work};
use crate::core::Location;
use crate::core::errors::{Caught, Unreported, catch};
use crate::core::shutdown::Awaited;
use crate::reactor::ThreadContext;
use crate::remote::Remote;
use crate::sched::priority::Priority;
use crate::sys::PerProcess;
use crate::task::{LoopId, TaskId};

/// What a job does, which decides what happens once nobody waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    /// It changes nothing. It is withdrawn if it is still queued, and no exit waits for it.
    Read,
    /// It changes the file system. It is never withdrawn, and an exit waits for it.
    Write,
    /// It came from `spawn_blocking`. Only an abort withdraws it, and an exit waits for it.
    Call,
    /// It came from `offload`, and goes to the pool once for each wake. An exit waits for its poll.
    Future,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId(u64);

pub struct Status {
    pub id: JobId,
    pub kind: JobKind,
    pub remote: Arc<Remote>,
    /// Where the job was started, for the report of a panic.
    pub location: Location,
    /// The loop's task that the job's `JoinHandle` names, if it has one.
    pub task: OnceLock<TaskId>,
    /// The driver's context for the job, indexed by the `Class` of its thread.
    contexts: [ThreadContext; 2],
    priority: Mutex<Priority>,
    is_aborted: AtomicBool,
    /// Neither `run`, an exit nor virtual time waits for a daemon.
    is_daemon: AtomicBool,
    has_ended: AtomicBool,
}

/// The jobs of every loop that an exit may have to wait for. A parent finds its workers' here.
static UNFINISHED: PerProcess<Mutex<BTreeMap<JobId, Arc<Status>>>> =
    PerProcess::new(Mutex::default);

thread_local! {
    static RUNNING: RefCell<Option<Arc<Status>>> = const { RefCell::new(None) };
}

/// Within a blocking job or an offloaded future, whether its result is no longer wanted: its handle
/// has been aborted, or its loop is being dropped. A long job should ask now and then, and return
/// early.
///
/// A job whose handle was merely dropped is still wanted. Outside any job this is false.
pub fn is_aborted() -> bool {
    RUNNING.with_borrow(|job| job.as_ref().is_some_and(|job| job.is_aborted()))
}

/// Within a job, says that no exit need wait for it after all.
pub fn let_exit_go_ahead() {
    if let Some(job) = RUNNING.with_borrow(Clone::clone) {
        job.set_daemon(true);
    }
}

impl Status {
    /// The caller must see that [`end`](Self::end) is called.
    pub(super) fn new(
        remote: Arc<Remote>,
        kind: JobKind,
        priority: Priority,
        location: Location,
        contexts: [ThreadContext; 2],
    ) -> Arc<Status> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let status = Arc::new(Status {
            id: JobId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            kind,
            remote,
            location,
            task: OnceLock::new(),
            contexts,
            priority: priority.into(),
            is_aborted: false.into(),
            is_daemon: false.into(),
            has_ended: false.into(),
        });
        UNFINISHED.get().lock().insert(status.id, status.clone());
        status
    }

    pub(super) fn end(&self) {
        UNFINISHED.get().lock().remove(&self.id);
        self.has_ended.store(true, Ordering::Release);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }

    pub(super) fn pool(&self) -> &'static Pool {
        if self.kind == JobKind::Future { OFFLOAD.get() } else { BLOCKING.get() }
    }

    /// Gives `work` to the job's pool at once, without regard to virtual time.
    pub fn submit(&self, work: Work) {
        retry_if_refused(&self.remote, self.pool().submit(self, work));
    }

    pub fn priority(&self) -> Priority {
        *self.priority.lock()
    }

    pub(super) fn set_priority(&self, priority: Priority) {
        if std::mem::replace(&mut *self.priority.lock(), priority) != priority {
            retry_if_refused(&self.remote, self.pool().update_priority(self));
        }
    }

    /// Calls the user's code as this job, on a pool thread of `class`.
    pub fn run<R>(self: &Arc<Self>, class: Class, f: impl FnOnce() -> R) -> Result<R, Caught> {
        RUNNING.set(Some(self.clone()));
        let outcome = catch(self.location, || self.contexts[class as usize].enter(f));
        RUNNING.set(None);
        outcome
    }

    /// Sends a panic that no caller will receive to the loop's error hook.
    pub fn report(&self, outcome: Result<(), Caught>) {
        if let Err(caught) = outcome {
            drop(Unreported::new(self.remote.id(), caught));
        }
    }

    pub(super) fn abort(&self) {
        self.is_aborted.store(true, Ordering::SeqCst);
    }

    pub fn is_aborted(&self) -> bool {
        self.is_aborted.load(Ordering::SeqCst)
    }

    pub(super) fn set_daemon(&self, is_daemon: bool) {
        self.is_daemon.store(is_daemon, Ordering::Release);
    }

    pub fn is_daemon(&self) -> bool {
        self.is_daemon.load(Ordering::Acquire)
    }

    fn delays_exit(&self) -> bool {
        self.kind != JobKind::Read && !self.is_daemon() && !self.has_ended()
    }
}

/// The jobs that a loop's end waits for.
pub struct AwaitedJobs(Vec<Arc<Status>>);

impl AwaitedJobs {
    /// Aborts and returns those jobs of the loop `owner` that delay an exit now, and whose kind `is_due`.
    pub fn abort(owner: LoopId, is_due: impl Fn(JobKind) -> bool) -> AwaitedJobs {
        let mut jobs = Vec::new();
        for job in UNFINISHED.get().lock().values() {
            if job.remote.id() == owner && job.delays_exit() && is_due(job.kind) {
                job.abort();
                jobs.push(job.clone());
            }
        }
        AwaitedJobs(jobs)
    }

    pub fn are_all_writes(&self) -> bool {
        self.0.iter().all(|job| job.kind == JobKind::Write)
    }

    /// What is left to wait for, if anything.
    pub fn awaited(&mut self) -> Option<Awaited> {
        self.0.retain(|job| job.delays_exit());
        if self.0.is_empty() {
            return None;
        }
        // The system may have refused these jobs a thread, and no task is left to ask again.
        _ = pool::grow();
        let has_write = self.0.iter().any(|job| job.kind == JobKind::Write);
        Some(if has_write { Awaited::Write } else { Awaited::Job })
    }
}
