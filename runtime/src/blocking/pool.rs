//! The process's pool of threads. It grows with demand, and starts the most urgent job first.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{DEFAULT_STARVATION_LIMIT, Line};

const DEFAULT_MOST_THREADS: usize = 500;
const IDLE_LIFETIME: Duration = Duration::from_millis(500);

/// It must not panic.
pub type Work = Box<dyn FnOnce() + Send>;

/// Finds a job in the line again.
#[derive(Clone, Copy)]
pub struct Ticket {
    priority: Priority,
    number: u64,
}

/// Whether each job in the line has a thread on its way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Staffing {
    Enough,
    AtLimit,
    /// The system refused a thread. Only a call of `staff` tries again.
    Refused,
}

struct State {
    line: Line<(Ticket, Work)>,
    /// By number, the jobs that have a thread on its way, which no later job may take from them.
    promised: BTreeMap<u64, Work>,
    last_number: u64,
    threads: usize,
    most_threads: usize,
    /// The threads that have no job: those that wait, and those that are starting.
    spare: usize,
}

impl State {
    fn waiting(&self) -> usize {
        self.line.len() + self.promised.len()
    }

    fn next_in_line(&mut self) -> Option<(Ticket, Work)> {
        let &(ticket, _) = self.line.choose(Instant::real_now)?;
        self.line.remove(ticket.priority, ticket.number)
    }

    fn next_job(&mut self) -> Option<Work> {
        let promised = self.promised.pop_first().map(|(_, work)| work);
        promised.or_else(|| self.next_in_line().map(|(_, work)| work))
    }

    fn promise_spare_threads(&mut self) {
        while self.promised.len() < self.spare
            && let Some((ticket, work)) = self.next_in_line()
        {
            self.promised.insert(ticket.number, work);
        }
    }
}

static HAS_WORK: Condvar = Condvar::new();
static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let limit = env::var("BLOCKING_MAX_THREADS").ok().and_then(|text| text.parse().ok());
    Mutex::new(State {
        line: Line::new(Some(DEFAULT_STARVATION_LIMIT)),
        promised: BTreeMap::new(),
        last_number: 0,
        threads: 0,
        most_threads: limit.unwrap_or(DEFAULT_MOST_THREADS).clamp(1, 10_000),
        spare: 0,
    })
});

pub fn submit(priority: Priority, work: Work) -> (Ticket, Staffing) {
    let mut state = STATE.lock();
    state.last_number += 1;
    let ticket = Ticket { priority, number: state.last_number };
    state.line.insert(priority, ticket.number, (ticket, work));
    let staffing = start_threads(state);
    HAS_WORK.notify_one();
    (ticket, staffing)
}

/// Takes back a job that has not started.
pub fn withdraw(ticket: Ticket) -> Option<Work> {
    let mut state = STATE.lock();
    let promised = state.promised.remove(&ticket.number);
    promised.or_else(|| state.line.remove(ticket.priority, ticket.number).map(|(_, work)| work))
}

/// A job that has not started keeps its age.
pub fn set_priority(ticket: Ticket, priority: Priority) -> Ticket {
    let (line, moved) = (&mut STATE.lock().line, Ticket { priority, ..ticket });
    if let Some((_, work)) = line.remove(ticket.priority, ticket.number) {
        line.insert(priority, ticket.number, (moved, work));
    }
    moved
}

pub fn staff() -> Staffing {
    start_threads(STATE.lock())
}

fn start_threads(mut state: MutexGuard<'_, State>) -> Staffing {
    while state.waiting() > state.spare {
        if state.threads >= state.most_threads {
            return Staffing::AtLimit;
        }
        (state.threads, state.spare) = (state.threads + 1, state.spare + 1);
        let start = || thread::Builder::new().name("frameloop-pool".into()).spawn(serve);
        if MutexGuard::unlocked(&mut state, start).is_err() {
            (state.threads, state.spare) = (state.threads - 1, state.spare - 1);
            return Staffing::Refused;
        }
    }
    state.promise_spare_threads();
    Staffing::Enough
}

fn serve() {
    let mut state = STATE.lock();
    loop {
        while let Some(work) = state.next_job() {
            state.spare -= 1;
            MutexGuard::unlocked(&mut state, work);
            state.spare += 1;
        }
        if HAS_WORK.wait_for(&mut state, IDLE_LIFETIME).timed_out() && state.waiting() == 0 {
            (state.threads, state.spare) = (state.threads - 1, state.spare - 1);
            return;
        }
    }
}
