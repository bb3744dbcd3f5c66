//! The process's pools of threads. Each grows with demand, and starts the most urgent job first.
//!
//! A pool has ordinary threads and lowered ones, since Linux does not let a thread rise again. Jobs
//! for lowered threads are admitted while the pool is within its limit. The others count only each
//! other against that limit, so that they never wait for a lowered one.
//!
//! Each admitted job has an idle thread, but sleeping threads are woken one at a time: each wakes the
//! next before it starts a job. A burst of short jobs therefore takes only a few wakes.

use std::collections::BTreeMap;
use std::mem::replace;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, hint, io, thread};

use super::status::{JobId, JobKind, Status};
use crate::core::context;
use crate::sched::priority::Priority;
use crate::sched::selector::{StarvationLimit, WaitQueue};
use crate::sys::{PerProcess, threads};
use crate::util::instant::Instant;

pub const MOST_THREADS: usize = 10_000;
const DEFAULT_BLOCKING_THREADS: usize = 500;
const IDLE_LIFETIME: Duration = Duration::from_millis(500);

/// File operations and name lookups are not lowered while fewer ordinary jobs than this are under way.
/// They are mostly short, and on a busy machine a lowered thread would wait long to run each. The bound
/// keeps a flood of them from taking the CPU from the loop.
const UNLOWERED_IO_JOBS: usize = 4;

/// How long a thread that has run out of jobs may look for another before it sleeps. Jobs often come in
/// a chain, and waking a thread on another core costs more than this.
const SPIN: Duration = Duration::from_micros(20);
/// While spinning finds nothing, it is tried ever more rarely, down to once in this many chances.
const RAREST_SPIN: u8 = 64;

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

/// What a thread runs. It is passed the thread's class, and must not panic.
pub type Work = Box<dyn FnOnce(Class) + Send>;

/// How the system schedules a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Ordinary,
    Lowered,
}

impl Class {
    const ALL: [Class; 2] = [Class::Ordinary, Class::Lowered];

    pub fn of(priority: Priority) -> Class {
        if priority.outranks(Priority::Background) { Class::Ordinary } else { Class::Lowered }
    }

    /// Gives a new thread, which is ordinary, this class.
    pub fn adopt(self) {
        if self == Class::Lowered {
            threads::lower();
        }
    }
}

/// A pool of threads.
///
/// The lock is std's because `parking_lot` lists sleeping threads in a table of its own, and after
/// a `fork` that table would still point at the parent's idle threads.
///
/// A method that returns an error was refused a thread by the system. The pool asks again at its next
/// change, or at [`grow`].
pub struct Pool {
    state: Mutex<State>,
    /// This and `thread_names` are indexed by `Class`.
    has_work: [Condvar; 2],
    thread_names: [&'static str; 2],
    /// Set by each submission, to end a thread's spin early.
    has_submission: AtomicBool,
}

struct State {
    /// The jobs that have not started. Each is in `queue`, or has been admitted to a group.
    waiting: BTreeMap<JobId, Waiting>,
    queue: WaitQueue<JobId>,
    groups: [Group; 2],
    limit: usize,
    submissions: u64,
}

struct Waiting {
    kind: JobKind,
    priority: Priority,
    /// The order of submission.
    serial: u64,
    admitted_to: Option<Class>,
    work: Work,
}

/// The threads of one class.
struct Group {
    /// The jobs that count against the limit already, so that no later job can take their room.
    admitted: WaitQueue<JobId>,
    running: usize,
    /// The threads that have no job, including those that are starting.
    idle: usize,
    sleeping: usize,
    /// Whether a thread is spinning or has been notified, and so is about to look for a job.
    is_waking: bool,
    /// The chances to spin since a spin last found a job.
    misses: u8,
}

impl Group {
    /// How many of its jobs count against the limit.
    fn load(&self) -> usize {
        self.admitted.len() + self.running
    }

    /// Whether the caller must notify a sleeping thread.
    fn begin_wake(&mut self) -> bool {
        let must_wake = !self.is_waking && self.sleeping > 0 && !self.admitted.is_empty();
        self.is_waking |= must_wake;
        must_wake
    }

    /// Whether a thread that has just ended a job should spin.
    fn begin_spin(&mut self) -> bool {
        if self.is_waking || !self.admitted.is_empty() {
            return false;
        }
        self.misses = self.misses.checked_add(1).unwrap_or(RAREST_SPIN);
        self.is_waking = self.misses.is_power_of_two() || self.misses.is_multiple_of(RAREST_SPIN);
        self.is_waking
    }
}

impl State {
    fn group(&mut self, class: Class) -> &mut Group {
        &mut self.groups[class as usize]
    }

    fn queue_for(&mut self, admitted_to: Option<Class>) -> &mut WaitQueue<JobId> {
        match admitted_to {
            Some(class) => &mut self.group(class).admitted,
            None => &mut self.queue,
        }
    }

    fn insert(&mut self, id: JobId, job: Waiting) {
        self.queue_for(job.admitted_to).insert(job.priority, job.serial, id);
        self.waiting.insert(id, job);
    }

    fn remove(&mut self, id: JobId) -> Option<Waiting> {
        let job = self.waiting.remove(&id)?;
        self.queue_for(job.admitted_to).remove(job.priority, job.serial);
        Some(job)
    }

    /// Moves a job to another group, or with `None` to the queue.
    fn reassign(&mut self, id: JobId, to: Option<Class>) {
        let Some(job) = self.waiting.get_mut(&id) else { return };
        let (from, priority, serial) =
            (replace(&mut job.admitted_to, to), job.priority, job.serial);
        self.queue_for(from).remove(priority, serial);
        self.queue_for(to).insert(priority, serial, id);
    }

    /// The next job in the queue, if there is room for it.
    fn next_with_room(&mut self) -> Option<JobId> {
        if self.queue.is_empty() {
            return None;
        }
        let [ordinary, lowered] = self.groups.each_ref().map(Group::load);
        if ordinary + lowered < self.limit {
            self.queue.choose(Instant::real_now)
        } else if ordinary < self.limit {
            self.queue.choose_above(Priority::Background, Instant::real_now)
        } else {
            None
        }
    }

    /// The class of thread to admit `job` to. Half of a small pool is kept for urgent jobs.
    fn class_for(&self, job: &Waiting) -> Class {
        let load = self.groups[Class::Ordinary as usize].load();
        match job.kind {
            JobKind::Read | JobKind::Write if load < UNLOWERED_IO_JOBS.min(self.limit / 2) => {
                Class::Ordinary
            }
            _ => Class::of(job.priority),
        }
    }

    /// Takes the next admitted job for a thread of `class`.
    fn start_next(&mut self, class: Class) -> Option<Work> {
        let group = self.group(class);
        let id = group.admitted.choose(Instant::real_now)?;
        (group.idle, group.running) = (group.idle - 1, group.running + 1);
        Some(self.remove(id)?.work)
    }

    /// Takes back the job that a refused thread was for. Work that should have been lowered goes to
    /// an ordinary thread if one is free.
    fn take_back(&mut self, class: Class, id: JobId) {
        let group = self.group(class);
        group.idle -= 1;
        if group.admitted.len() <= group.idle {
            return;
        }
        // Another thread may have started that job meanwhile, and left an older one.
        let is_there = self.waiting.get(&id).is_some_and(|job| job.admitted_to == Some(class));
        let id =
            if is_there { Some(id) } else { self.group(class).admitted.choose(Instant::real_now) };
        if let Some(id) = id {
            let ordinary = self.group(Class::Ordinary);
            let is_free = ordinary.admitted.len() < ordinary.idle;
            self.reassign(id, is_free.then_some(Class::Ordinary));
        }
    }
}

impl Pool {
    fn new(thread_names: [&'static str; 2], limit: usize) -> Pool {
        let new_queue = || WaitQueue::new(StarvationLimit::DEFAULT);
        let group = |_| Group {
            admitted: new_queue(),
            running: 0,
            idle: 0,
            sleeping: 0,
            is_waking: false,
            misses: 0,
        };
        let state = State {
            waiting: BTreeMap::new(),
            queue: new_queue(),
            groups: Class::ALL.map(group),
            limit: limit.clamp(1, MOST_THREADS),
            submissions: 0,
        };
        let (has_work, has_submission) = Default::default();
        Pool { state: Mutex::new(state), has_work, thread_names, has_submission }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds `work` for a job that has none waiting.
    pub fn submit(&'static self, job: &Status, work: Work) -> io::Result<()> {
        let mut state = self.lock();
        state.submissions += 1;
        // The priority is read under the lock, so that `update_priority` finds the job after any change.
        let (priority, serial) = (job.priority(), state.submissions);
        state.insert(job.id, Waiting { kind: job.kind, priority, serial, admitted_to: None, work });
        let dispatched = self.dispatch(state);
        self.has_submission.store(true, Relaxed);
        dispatched
    }

    /// Takes back a job's work, if that still waits for room.
    pub fn withdraw(&self, id: JobId) -> Option<Work> {
        let mut state = self.lock();
        state.waiting.get(&id).filter(|job| job.admitted_to.is_none())?;
        Some(state.remove(id)?.work)
    }

    /// Moves a job that has not started. It keeps its age, and its room if its class is the same.
    pub fn update_priority(&'static self, job: &Status) -> io::Result<()> {
        let mut state = self.lock();
        let (Some(old), priority) = (state.remove(job.id), job.priority()) else { return Ok(()) };
        let admitted_to = old.admitted_to.filter(|&class| class == Class::of(priority));
        state.insert(job.id, Waiting { priority, admitted_to, ..old });
        self.dispatch(state)
    }

    pub fn limit(&self) -> usize {
        self.lock().limit
    }

    pub fn set_limit(&'static self, limit: usize) {
        self.lock().limit = limit;
        _ = self.dispatch(self.lock());
    }

    /// Whether any job waits for room.
    pub fn has_queue(&self) -> bool {
        !self.lock().queue.is_empty()
    }

    /// Admits each job that there is room for, and starts a thread for it if none is idle.
    ///
    /// Threads are woken and started with the lock released. Otherwise a lowered thread could be
    /// preempted while it holds a lock that the loop needs.
    fn dispatch(&'static self, mut state: MutexGuard<'static, State>) -> io::Result<()> {
        while let Some(id) = state.next_with_room() {
            let class = state.class_for(&state.waiting[&id]);
            state.reassign(id, Some(class));
            let group = state.group(class);
            if group.admitted.len() > group.idle {
                group.idle += 1;
                self.wake(state);
                let name = self.thread_names[class as usize];
                let started = threads::spawn(name, move || self.serve(class));
                state = self.lock();
                if let Err(error) = started {
                    state.take_back(class, id);
                    self.wake(state);
                    return Err(error);
                }
            }
        }
        self.wake(state);
        Ok(())
    }

    /// Releases the lock, and sees that a thread will look at the admitted jobs of each class.
    fn wake(&self, mut state: MutexGuard<'_, State>) {
        let must_wake = state.groups.each_mut().map(Group::begin_wake);
        // A lowered caller may be preempted before it notifies, so no urgent job may count on it.
        if must_wake[Class::Ordinary as usize] && may_be_lowered() {
            state.group(Class::Ordinary).is_waking = false;
        }
        drop(state);
        for (has_work, must_wake) in self.has_work.iter().zip(must_wake) {
            if must_wake {
                has_work.notify_one();
            }
        }
    }

    fn spin(&self, state: MutexGuard<'_, State>) -> MutexGuard<'_, State> {
        self.has_submission.store(false, Relaxed);
        drop(state);
        let end = Instant::real_now() + SPIN;
        while !self.has_submission.load(Relaxed) && Instant::real_now() < end {
            hint::spin_loop();
        }
        let mut state = self.lock();
        let group = state.group(Class::Ordinary);
        group.is_waking = false;
        if !group.admitted.is_empty() {
            group.misses = 0;
        }
        state
    }

    fn serve(&'static self, class: Class) {
        class.adopt();
        let mut state = self.lock();
        loop {
            while let Some(work) = state.start_next(class) {
                self.wake(state);
                work(class);
                state = self.lock();
                let group = state.group(class);
                (group.idle, group.running) = (group.idle + 1, group.running - 1);
                if !state.queue.is_empty() {
                    _ = self.dispatch(state);
                    state = self.lock();
                }
                if class == Class::Ordinary && state.group(class).begin_spin() {
                    state = self.spin(state);
                }
            }
            state.group(class).sleeping += 1;
            let woken = self.has_work[class as usize].wait_timeout(state, IDLE_LIFETIME);
            let wait;
            (state, wait) = woken.unwrap_or_else(PoisonError::into_inner);
            let group = state.group(class);
            (group.sleeping, group.is_waking) = (group.sleeping - 1, false);
            if wait.timed_out() && group.admitted.is_empty() {
                group.idle -= 1;
                return;
            }
        }
    }
}

/// Asks again for the threads that the system has refused.
pub fn grow() -> io::Result<()> {
    let [blocking, offload] =
        [BLOCKING.get(), OFFLOAD.get()].map(|pool| pool.dispatch(pool.lock()));
    blocking.and(offload)
}

/// A thread that neither runs a loop nor is ours may have been started by a lowered job.
fn may_be_lowered() -> bool {
    threads::has_lowered_itself() || !threads::is_ours() && context::try_with(|core| core.is_none())
}
