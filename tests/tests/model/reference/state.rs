//! Everything that the model knows.

use std::collections::{BTreeMap, VecDeque};

use frameloop::Priority;

use crate::program::{Body, PRIORITIES, QUEUES, Seen, Wait};

/// A position in `PRIORITIES`.
pub type Level = usize;
pub const CONTROL: Level = 0;
pub const INPUT: Level = 1;
pub const DEFAULT: Level = 3;
pub const BACKGROUND: Level = 4;
pub const IDLE: Level = 5;

pub fn level_of(priority: Priority) -> Level {
    PRIORITIES.iter().position(|&other| other == priority).unwrap()
}

/// Where work takes its priority from.
#[derive(Clone, Copy)]
pub enum Source {
    Fixed(Level),
    Queue(usize),
    /// Whatever calls it.
    Caller,
}

impl Default for Source {
    fn default() -> Source {
        Source::Fixed(DEFAULT)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Closure,
    Reaction,
    Timer,
    Frame,
    IdleCallback,
    Future,
    Function { takes_wake: bool },
    Aborted,
}

pub struct Work {
    pub kind: Kind,
    pub source: Source,
    pub bodies: VecDeque<Body>,
    pub waits: VecDeque<Wait>,
    /// When its timer fires, until that has happened.
    pub due: Option<u64>,
    pub keeps_alive: bool,
}

#[derive(Clone, PartialEq)]
pub enum Entry {
    Task(usize),
    /// A promise's reaction or an async function that came due while its queue was paused.
    Postponed(usize),
    /// It has an age, but runs only in an idle period.
    IdleCallback(usize),
    /// Events for one call of the listener.
    Dispatch(Vec<usize>),
    VisibilityChange,
}

impl Entry {
    pub fn work(&self) -> Option<usize> {
        match *self {
            Entry::Task(id) | Entry::IdleCallback(id) => Some(id),
            Entry::Postponed(_) | Entry::Dispatch(_) | Entry::VisibilityChange => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct IdlePeriod {
    /// Callbacks from this id on wait for the next period.
    pub fence: usize,
    pub limit: u64,
    pub deadline: u64,
}

#[derive(Default)]
pub struct Model {
    pub now: u64,
    /// Under a seed, the times at which the coming tasks end.
    pub task_ends: VecDeque<u64>,
    pub seen: Vec<Seen>,
    pub made: usize,
    pub pending: BTreeMap<usize, Work>,
    /// Oldest first.
    pub queued: Vec<Entry>,
    pub microtasks: VecDeque<usize>,
    pub queue_levels: [Level; QUEUES],
    pub paused: [bool; QUEUES],
    pub quit: bool,

    pub running: Option<usize>,
    pub scope: Source,
    /// The reactions of each promise that is pending.
    pub promises: Vec<Option<Vec<usize>>>,
    pub under_signal: Vec<usize>,
    pub abort_listeners: Vec<usize>,

    pub hidden: bool,
    pub continuous_events: Vec<usize>,
    pub has_had_input: bool,
    pub next_frame: Option<u64>,
    pub tasks_own_until: u64,
    pub idle_period: Option<IdlePeriod>,

    pub starvation_limit: Option<u64>,
    pub passed_since: BTreeMap<Level, u64>,
    pub input_on_top_since: Option<u64>,
    /// The credit in nanoseconds of each starved level, and whether it is spending that.
    pub starved: BTreeMap<Level, (i64, bool)>,
    pub chosen_at: u64,
}

impl Model {
    pub fn ids_of(&self, kind: Kind) -> Vec<usize> {
        self.pending.iter().filter(|(_, work)| work.kind == kind).map(|(&id, _)| id).collect()
    }

    pub fn work(&mut self, id: usize) -> &mut Work {
        self.pending.get_mut(&id).unwrap()
    }
}
