//! The process's pool of threads. It grows with demand, and starts the most urgent job first.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, thread};

use crate::sched::priority::Priority;
use crate::sched::selector::{DEFAULT_STARVATION_LIMIT, WaitQueue};
use crate::sys::PerProcess;
use crate::util::instant::Instant;

const DEFAULT_MAX_THREADS: usize = 500;
const IDLE_LIFETIME: Duration = Duration::from_millis(500);

/// What a thread runs. It must not panic.
pub type Work = Box<dyn FnOnce() + Send>;

/// Finds a job in the queue again.
#[derive(Clone, Copy)]
pub struct JobId {
    priority: Priority,
    number: u64,
}

/// Whether the pool has a thread for each job that has not started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    Enough,
    AtLimit,
    /// The system refused a thread. The pool tries again only at the next `submit` or `grow`.
    Refused,
}

/// The lock is std's because `parking_lot` lists sleeping threads in a table of its own, and after
/// a `fork` that table would still point at the parent's idle threads.
struct Pool {
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    queue: WaitQueue<(JobId, Work)>,
    /// The jobs that have a thread on its way, by number. No later job may take that thread.
    assigned: BTreeMap<u64, Work>,
    last_number: u64,
    threads: usize,
    max_threads: usize,
    /// The threads that have no job: those that wait, and those that are starting.
    idle: usize,
}

impl State {
    fn waiting(&self) -> usize {
        self.queue.len() + self.assigned.len()
    }

    fn dequeue(&mut self) -> Option<(JobId, Work)> {
        let &(id, _) = self.queue.choose(Instant::real_now)?;
        self.queue.remove(id.priority, id.number)
    }

    fn next_job(&mut self) -> Option<Work> {
        let assigned = self.assigned.pop_first().map(|(_, work)| work);
        assigned.or_else(|| self.dequeue().map(|(_, work)| work))
    }

    fn assign_idle_threads(&mut self) {
        while self.assigned.len() < self.idle
            && let Some((id, work)) = self.dequeue()
        {
            self.assigned.insert(id.number, work);
        }
    }
}

static POOL: PerProcess<Pool> = PerProcess::new(|| {
    let limit = env::var("BLOCKING_MAX_THREADS").ok().and_then(|text| text.parse().ok());
    let state = State {
        queue: WaitQueue::new(Some(DEFAULT_STARVATION_LIMIT)),
        assigned: BTreeMap::new(),
        last_number: 0,
        threads: 0,
        max_threads: limit.unwrap_or(DEFAULT_MAX_THREADS).clamp(1, 10_000),
        idle: 0,
    };
    Pool { state: Mutex::new(state), has_work: Condvar::new() }
});

fn lock() -> MutexGuard<'static, State> {
    POOL.get().state.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn submit(priority: Priority, work: Work) -> (JobId, Threads) {
    let mut state = lock();
    state.last_number += 1;
    let id = JobId { priority, number: state.last_number };
    state.queue.insert(priority, id.number, (id, work));
    let threads = start_threads(state);
    POOL.get().has_work.notify_one();
    (id, threads)
}

/// Takes back a job that has not started.
pub fn withdraw(id: JobId) -> Option<Work> {
    let mut state = lock();
    let assigned = state.assigned.remove(&id.number);
    assigned.or_else(|| state.queue.remove(id.priority, id.number).map(|(_, work)| work))
}

/// Moves a job that has not started, which keeps its age. Returns the job's new id.
pub fn set_priority(id: JobId, priority: Priority) -> JobId {
    let (queue, moved) = (&mut lock().queue, JobId { priority, ..id });
    if let Some((_, work)) = queue.remove(id.priority, id.number) {
        queue.insert(priority, id.number, (moved, work));
    }
    moved
}

/// Starts a thread for each job that lacks one, up to the limit.
pub fn grow() -> Threads {
    start_threads(lock())
}

fn start_threads(mut state: MutexGuard<'static, State>) -> Threads {
    while state.waiting() > state.idle {
        if state.threads >= state.max_threads {
            return Threads::AtLimit;
        }
        (state.threads, state.idle) = (state.threads + 1, state.idle + 1);
        drop(state);
        let started = thread::Builder::new().name("frameloop-pool".into()).spawn(serve);
        state = lock();
        if started.is_err() {
            (state.threads, state.idle) = (state.threads - 1, state.idle - 1);
            return Threads::Refused;
        }
    }
    state.assign_idle_threads();
    Threads::Enough
}

fn serve() {
    let mut state = lock();
    loop {
        while let Some(work) = state.next_job() {
            state.idle -= 1;
            drop(state);
            work();
            state = lock();
            state.idle += 1;
        }
        let woken = POOL.get().has_work.wait_timeout(state, IDLE_LIFETIME);
        let wait;
        (state, wait) = woken.unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() && state.waiting() == 0 {
            (state.threads, state.idle) = (state.threads - 1, state.idle - 1);
            return;
        }
    }
}
