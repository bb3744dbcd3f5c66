//! The rules of docs/scheduling.md, with lists and linear searches.

use std::collections::{BTreeMap, VecDeque};

use frameloop::Priority;

use crate::program::{Body, FRAME_INTERVAL, Op, PRIORITIES, QUEUES, Seen, Step, target};

/// A position in `PRIORITIES`.
type Level = usize;
const CONTROL: Level = 0;
const INPUT: Level = 1;
const DEFAULT: Level = 3;
const IDLE: Level = 5;

fn level_of(priority: Priority) -> Level {
    PRIORITIES.iter().position(|&other| other == priority).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Closure,
    InQueue(usize),
    Microtask,
    Timer { due: u64 },
    Frame,
    Future,
    Aborted,
}

struct Work {
    kind: Kind,
    level: Level,
    bodies: VecDeque<Body>,
}

#[derive(Default)]
struct Model {
    now: u64,
    seen: Vec<Seen>,
    made: usize,
    pending: BTreeMap<usize, Work>,
    /// Oldest first. `None` is the loop's own task that announces a change of visibility.
    queued: Vec<Option<usize>>,
    queue_levels: [Level; QUEUES],
    paused: [bool; QUEUES],
    quit: bool,

    hidden: bool,
    next_frame: Option<u64>,
    tasks_own_until: u64,

    starvation_limit: Option<u64>,
    passed_since: BTreeMap<Level, u64>,
    input_on_top_since: Option<u64>,
}

pub fn run(steps: &[Step], starvation_limit: Option<u64>) -> Vec<Seen> {
    let mut model = Model { starvation_limit, queue_levels: [DEFAULT; QUEUES], ..Model::default() };
    for step in steps {
        match step {
            Step::Enter(op) => {
                model.apply(op);
                model.checkpoint();
            }
            Step::Turn { timeout } => {
                model.turn(model.now + timeout);
                let quit = std::mem::take(&mut model.quit);
                let (at, held) = (model.now, model.pending.len());
                model.seen.push(Seen::Turned {
                    at,
                    held,
                    quit,
                    finished: !quit && !model.is_alive(),
                });
            }
        }
    }
    model.seen
}

impl Model {
    fn turn(&mut self, limit: u64) {
        let was_alive = self.is_alive();
        let is_over = |model: &Model| model.quit || was_alive && !model.is_alive();
        self.take_in_timers();
        if self.quit {
            return;
        }
        self.run_task(if self.is_frame_due() { INPUT } else { IDLE - 1 });
        if is_over(self) {
            return;
        }
        self.take_in_timers();
        self.render_if_due();
        if !self.has_task_up_to(IDLE - 1) && !is_over(self) {
            if self.has_task_up_to(IDLE) {
                self.run_task(IDLE);
            } else {
                let deadlines = self.timers().into_iter().map(|(due, _)| self.throttled(due));
                self.now = self.now.max(deadlines.chain(self.next_frame).fold(limit, u64::min));
            }
            self.take_in_timers();
        }
    }

    fn is_alive(&self) -> bool {
        !self.queued.is_empty()
            || self.pending.values().any(|work| work.kind != Kind::Frame || !self.hidden)
    }

    fn ids_of(&self, kind: Kind) -> Vec<usize> {
        self.pending.iter().filter(|(_, work)| work.kind == kind).map(|(&id, _)| id).collect()
    }

    /// `None` while the task is paused.
    fn level(&self, task: Option<usize>) -> Option<Level> {
        let Some(id) = task else { return Some(INPUT) };
        match self.pending[&id].kind {
            Kind::InQueue(queue) => (!self.paused[queue]).then_some(self.queue_levels[queue]),
            _ => Some(self.pending[&id].level),
        }
    }

    fn runnable_levels(&self) -> Vec<Level> {
        let has_task = |&level: &Level| self.queued.iter().any(|&t| self.level(t) == Some(level));
        (CONTROL..=IDLE).filter(has_task).collect()
    }

    fn has_task_up_to(&self, lowest: Level) -> bool {
        self.runnable_levels().first().is_some_and(|&top| top <= lowest)
    }

    fn run_task(&mut self, lowest: Level) {
        if !self.has_task_up_to(lowest) {
            return;
        }
        let level = self.choose_level(lowest > INPUT);
        let oldest = self.queued.iter().position(|&task| self.level(task) == Some(level)).unwrap();
        if let Some(id) = self.queued.remove(oldest) {
            self.perform(id);
            self.checkpoint();
        }
    }

    fn choose_level(&mut self, may_rescue: bool) -> Level {
        let mut waiting = self.runnable_levels();
        let top = waiting.remove(0);
        waiting.retain(|&level| level != IDLE);
        self.passed_since.retain(|level, _| waiting.contains(level));
        if self.passed_since.is_empty() || top > INPUT {
            self.input_on_top_since = None;
        }
        if top == INPUT {
            self.input_on_top_since.get_or_insert(self.now);
        }
        let longest = self.passed_since.iter().map(|(&level, &since)| (since, level)).min();
        if let Some(((since, level), limit)) = longest.zip(self.starvation_limit)
            && may_rescue
            && top != CONTROL
            && self.now - since.max(self.input_on_top_since.unwrap_or(0)) >= limit
        {
            self.passed_since.remove(&level);
            return level;
        }
        for level in waiting {
            self.passed_since.entry(level).or_insert(self.now);
        }
        top
    }

    fn perform(&mut self, id: usize) {
        let work = self.pending.get_mut(&id).unwrap();
        if work.kind == Kind::Aborted {
            return self.remove(id);
        }
        let body = work.bodies.pop_front().unwrap();
        let is_last = work.bodies.is_empty();
        if work.kind != Kind::Future {
            self.remove(id);
        }
        self.seen.push(Seen::Ran { id, at: self.now });
        let panic = body.iter().position(|op| matches!(op, Op::Panic));
        body[..panic.unwrap_or(body.len())].iter().for_each(|op| self.apply(op));
        self.seen.extend(panic.map(|_| Seen::Panicked));
        if is_last || panic.is_some() {
            self.remove(id);
        }
    }

    fn checkpoint(&mut self) {
        while let Some(&id) = self.ids_of(Kind::Microtask).first() {
            self.perform(id);
        }
    }

    fn remove(&mut self, id: usize) {
        self.pending.remove(&id);
        self.queued.retain(|&task| task != Some(id));
        self.review();
    }

    /// The timers that are not yet queued, in the order they fire.
    fn timers(&self) -> Vec<(u64, usize)> {
        let due = |(&id, work): (&usize, &Work)| match work.kind {
            Kind::Timer { due } if !self.queued.contains(&Some(id)) => Some((due, id)),
            _ => None,
        };
        let mut timers: Vec<_> = self.pending.iter().filter_map(due).collect();
        timers.sort_unstable();
        timers
    }

    fn throttled(&self, due: u64) -> u64 {
        if self.hidden { due.next_multiple_of(1_000) } else { due }
    }

    fn take_in_timers(&mut self) {
        for (due, id) in self.timers() {
            if self.throttled(due) <= self.now {
                self.queued.push(Some(id));
            }
        }
    }

    fn is_frame_due(&self) -> bool {
        self.next_frame.is_some_and(|tick| tick <= self.now)
            && (self.now >= self.tasks_own_until || !self.has_task_up_to(IDLE - 1))
    }

    fn render_if_due(&mut self) {
        let Some(due) = self.next_frame.filter(|_| self.is_frame_due()) else { return };
        if self.has_task_up_to(INPUT) && self.now < due.max(self.tasks_own_until) + FRAME_INTERVAL {
            return;
        }
        let began = self.now;
        for id in self.ids_of(Kind::Frame) {
            if self.pending.contains_key(&id) {
                self.perform(id);
                self.checkpoint();
            }
        }
        self.tasks_own_until = self.now + FRAME_INTERVAL / 4;
        self.next_frame = self.wants_frame().then_some(tick_after(began));
    }

    fn wants_frame(&self) -> bool {
        !self.hidden && !self.ids_of(Kind::Frame).is_empty()
    }

    /// A frame is planned while one is wanted, and a level with no task is not being starved.
    fn review(&mut self) {
        let planned = self.next_frame.unwrap_or(tick_after(self.now));
        self.next_frame = self.wants_frame().then_some(planned);
        let levels = self.runnable_levels();
        self.passed_since.retain(|level, _| levels.contains(level));
    }

    fn add(&mut self, kind: Kind, level: Level, bodies: &[Body]) {
        self.pending.insert(self.made, Work { kind, level, bodies: bodies.to_vec().into() });
        let is_queued = match kind {
            Kind::Microtask | Kind::Frame => false,
            Kind::Timer { due } => due == self.now,
            _ => true,
        };
        self.queued.extend(is_queued.then_some(Some(self.made)));
        self.made += 1;
    }

    fn find(&self, back: usize) -> Option<(usize, Kind)> {
        let id = target(self.made, back)?;
        Some((id, self.pending.get(&id)?.kind))
    }

    fn apply(&mut self, op: &Op) {
        let one = std::slice::from_ref;
        match op {
            Op::Post(at, body) => self.add(Kind::Closure, level_of(*at), one(body)),
            Op::PostToQueue(queue, body) => self.add(Kind::InQueue(*queue), DEFAULT, one(body)),
            Op::Microtask(body) => self.add(Kind::Microtask, DEFAULT, one(body)),
            Op::Timer(delay, body) => {
                self.add(Kind::Timer { due: self.now + delay }, DEFAULT, one(body))
            }
            Op::Frame(body) => self.add(Kind::Frame, DEFAULT, one(body)),
            Op::Spawn(at, polls) => self.add(Kind::Future, level_of(*at), polls),
            Op::Wake(back) => {
                if let Some((id, Kind::Future)) = self.find(*back)
                    && !self.queued.contains(&Some(id))
                {
                    self.queued.push(Some(id));
                }
            }
            Op::Cancel(back) => match self.find(*back) {
                Some((id, Kind::Timer { .. } | Kind::Frame)) => self.remove(id),
                Some((id, Kind::Future)) => {
                    self.remove(id);
                    let bodies = VecDeque::new();
                    self.pending.insert(id, Work { kind: Kind::Aborted, level: CONTROL, bodies });
                    self.queued.push(Some(id));
                }
                _ => {}
            },
            Op::SetPriority(back, to) => {
                if let Some((id, Kind::Future)) = self.find(*back) {
                    self.pending.get_mut(&id).unwrap().level = level_of(*to);
                }
            }
            Op::SetQueuePriority(queue, to) => self.queue_levels[*queue] = level_of(*to),
            Op::SetPaused(queue, is_paused) => self.paused[*queue] = *is_paused,
            Op::SetHidden(is_hidden) => {
                if std::mem::replace(&mut self.hidden, *is_hidden) != *is_hidden {
                    self.queued.push(None);
                }
            }
            Op::Advance(time) => self.now += time,
            Op::Quit => self.quit = true,
            Op::Panic => unreachable!("a panic ends the body"),
        }
        self.review();
    }
}

fn tick_after(time: u64) -> u64 {
    (time / FRAME_INTERVAL + 1) * FRAME_INTERVAL
}
