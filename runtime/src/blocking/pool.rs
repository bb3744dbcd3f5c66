//! The process's pools of threads. Each grows with demand, and starts the most urgent job first.
//!
//! A pool has ordinary threads and lowered ones, since Linux does not let a thread rise again. Jobs
//! for lowered threads start while the pool is within its limit. The others count only each other
//! against that limit, so that they never wait for a lowered one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, thread};

use crate::sched::priority::Priority;
use crate::sched::selector::{DEFAULT_STARVATION_LIMIT, WaitQueue};
use crate::sys::{PerProcess, threads};
use crate::util::instant::Instant;

pub const MOST_THREADS: usize = 10_000;
const DEFAULT_BLOCKING_THREADS: usize = 500;
const IDLE_LIFETIME: Duration = Duration::from_millis(500);

/// For jobs that may wait for anything.
pub static BLOCKING: PerProcess<Pool> = PerProcess::new(|| {
    let limit = env::var("BLOCKING_MAX_THREADS").ok().and_then(|text| text.parse().ok());
    Pool::new(["frameloop-pool", "frameloop-low"], limit.unwrap_or(DEFAULT_BLOCKING_THREADS))
});

/// For the polls of offloaded futures. std counts a cgroup's CPU quota too.
pub static OFFLOAD: PerProcess<Pool> = PerProcess::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    Pool::new(["frameloop-work", "frameloop-bulk"], cores)
});

/// What a thread runs, with its own class. It must not panic.
pub type Work = Box<dyn FnOnce(Class) + Send>;

/// Finds a job that has not started. The lower, the older.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId(u64);

impl JobId {
    pub fn next() -> JobId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        JobId(NEXT.fetch_add(1, Relaxed))
    }
}

/// Whether the pool has a thread for each job that has not started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    Enough,
    AtLimit,
    /// The system refused a thread. The pool tries again at the next change, or at `grow`.
    Refused,
}

/// How the system schedules a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Ordinary,
    Lowered,
}

impl Class {
    pub fn of(priority: Priority) -> Class {
        if priority.outranks(Priority::Background) { Class::Ordinary } else { Class::Lowered }
    }
}

/// The lock is std's because `parking_lot` lists sleeping threads in a table of its own, and after
/// a `fork` that table would still point at the parent's idle threads.
pub struct Pool {
    state: Mutex<State>,
    /// These two are by class.
    has_work: [Condvar; 2],
    thread_names: [&'static str; 2],
}

struct State {
    queue: WaitQueue<JobId>,
    queued: BTreeMap<JobId, Waiting>,
    groups: [Group; 2],
    limit: usize,
}

struct Waiting {
    id: JobId,
    priority: Priority,
    work: Work,
}

/// The threads of one class.
#[derive(Default)]
struct Group {
    /// The jobs that have a thread on its way. No later job may take that thread.
    assigned: BTreeMap<JobId, Waiting>,
    running: usize,
    /// The threads that have no job: those that wait, and those that are starting.
    idle: usize,
}

impl State {
    fn group(&mut self, class: Class) -> &mut Group {
        &mut self.groups[class as usize]
    }

    fn enqueue(&mut self, job: Waiting) {
        self.queue.insert(job.priority, job.id.0, job.id);
        self.queued.insert(job.id, job);
    }

    fn dequeue(&mut self, id: JobId) -> Option<Waiting> {
        let job = self.queued.remove(&id)?;
        self.queue.remove(job.priority, id.0);
        Some(job)
    }

    fn remove(&mut self, id: JobId) -> Option<Waiting> {
        let assigned = self.groups.iter_mut().find_map(|group| group.assigned.remove(&id));
        assigned.or_else(|| self.dequeue(id))
    }

    /// Assigns the next job that there is room for, and returns the class of its thread.
    fn assign_next(&mut self) -> Option<Class> {
        let [ordinary, lowered] =
            self.groups.each_ref().map(|group| group.assigned.len() + group.running);
        let next = if ordinary + lowered < self.limit {
            self.queue.choose(Instant::real_now)
        } else if ordinary < self.limit {
            self.queue.choose_above(Priority::Background, Instant::real_now)
        } else {
            None
        };
        let job = self.dequeue(next?)?;
        let class = Class::of(job.priority);
        self.group(class).assigned.insert(job.id, job);
        Some(class)
    }

    /// Takes back the job that a refused thread was for. Work that should have been lowered goes to
    /// an ordinary thread if one is free.
    fn unassign(&mut self, class: Class) {
        let group = self.group(class);
        if group.assigned.len() > group.idle
            && let Some((id, job)) = group.assigned.pop_last()
        {
            match self.group(Class::Ordinary) {
                free if free.assigned.len() < free.idle => _ = free.assigned.insert(id, job),
                _ => self.enqueue(job),
            }
        }
    }
}

impl Pool {
    fn new(thread_names: [&'static str; 2], limit: usize) -> Pool {
        let state = State {
            queue: WaitQueue::new(Some(DEFAULT_STARVATION_LIMIT)),
            queued: BTreeMap::new(),
            groups: Default::default(),
            limit: limit.clamp(1, MOST_THREADS),
        };
        Pool { state: Mutex::new(state), has_work: Default::default(), thread_names }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn submit(&'static self, id: JobId, priority: Priority, work: Work) -> Threads {
        let mut state = self.lock();
        state.enqueue(Waiting { id, priority, work });
        self.dispatch(state)
    }

    /// Takes back a job that has not started.
    pub fn withdraw(&'static self, id: JobId) -> Option<Work> {
        let mut state = self.lock();
        let job = state.remove(id)?;
        self.dispatch(state);
        Some(job.work)
    }

    /// Moves a job that has not started, which keeps its age.
    pub fn set_priority(&'static self, id: JobId, priority: Priority) -> Threads {
        let mut state = self.lock();
        // A job that has been given a thread of the right class keeps it.
        if !state.group(Class::of(priority)).assigned.contains_key(&id)
            && let Some(job) = state.remove(id)
        {
            state.enqueue(Waiting { priority, ..job });
        }
        self.dispatch(state)
    }

    pub fn limit(&self) -> usize {
        self.lock().limit
    }

    pub fn set_limit(&'static self, limit: usize) {
        self.lock().limit = limit;
        self.dispatch(self.lock());
    }

    /// Whether any job waits for room.
    pub fn has_queue(&self) -> bool {
        !self.lock().queue.is_empty()
    }

    /// Finds a thread for each job that there is room for.
    ///
    /// Threads are woken and started with the lock released. Otherwise a lowered thread could be
    /// preempted while it holds a lock that the loop needs.
    fn dispatch(&'static self, mut state: MutexGuard<'static, State>) -> Threads {
        while let Some(class) = state.assign_next() {
            let is_last = state.queue.is_empty();
            let group = state.group(class);
            let needs_thread = group.assigned.len() > group.idle;
            group.idle += usize::from(needs_thread);
            drop(state);
            let name = self.thread_names[class as usize];
            if !needs_thread {
                self.has_work[class as usize].notify_one();
            } else if threads::spawn(name, move || self.serve(class)).is_err() {
                state = self.lock();
                state.group(class).idle -= 1;
                state.unassign(class);
                drop(state);
                self.has_work[Class::Ordinary as usize].notify_one();
                return Threads::Refused;
            }
            if is_last {
                return Threads::Enough;
            }
            state = self.lock();
        }
        if state.queue.is_empty() { Threads::Enough } else { Threads::AtLimit }
    }

    fn serve(&'static self, class: Class) {
        if class == Class::Lowered {
            threads::lower();
        }
        let mut state = self.lock();
        loop {
            while let Some((_, job)) = state.group(class).assigned.pop_first() {
                let group = state.group(class);
                (group.idle, group.running) = (group.idle - 1, group.running + 1);
                drop(state);
                (job.work)(class);
                state = self.lock();
                let group = state.group(class);
                (group.idle, group.running) = (group.idle + 1, group.running - 1);
                if !state.queue.is_empty() {
                    self.dispatch(state);
                    state = self.lock();
                }
            }
            let woken = self.has_work[class as usize].wait_timeout(state, IDLE_LIFETIME);
            let wait;
            (state, wait) = woken.unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() && state.group(class).assigned.is_empty() {
                state.group(class).idle -= 1;
                return;
            }
        }
    }
}

/// Asks again for the threads that the system has refused. Returns whether it still refuses one.
pub fn grow() -> bool {
    [BLOCKING.get(), OFFLOAD.get()]
        .map(|pool| pool.dispatch(pool.lock()))
        .contains(&Threads::Refused)
}
