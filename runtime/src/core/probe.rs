//! The hooks for diagnostics. While no probe is watching, each hook costs one test of a flag.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use crate::performance::Monitor;
pub(crate) use crate::performance::Span;
use crate::sched::Queue;
use crate::sched::priority::Priority;
use crate::task::{LoopId, Stamp, TaskId, WakerId};
use crate::util::Location;
use crate::util::clock::Clock;
use crate::util::instant::{Instant, saturating_nanos};
use crate::util::optional::Optional;

/// Waits are reported to the microsecond, so the end of a shorter run is as good as its start.
const NEGLIGIBLE_NANOS: u64 = 500;

/// A task, as diagnostics and accounts see it.
#[derive(Clone, Copy)]
pub struct TaskInfo<'a> {
    pub location: Location,
    pub name: Option<&'a str>,
    pub queue: Option<&'a Rc<Queue>>,
    pub priority: Priority,
    pub arrival: Arrival,
}

impl TaskInfo<'_> {
    #[inline]
    pub fn new(location: Location, priority: Priority, ready_at: Instant) -> Self {
        let arrival = Arrival::unposted(ready_at);
        TaskInfo { location, name: None, queue: None, priority, arrival }
    }

    pub fn queue_name(&self) -> &str {
        self.queue.map_or("default", |queue| queue.name())
    }

    /// How long the task waited before `start`. Rounding to microseconds hides the nanoseconds that
    /// make ages unique.
    pub fn waited_until(&self, start: Instant) -> Duration {
        Duration::from_micros((start.nanos_since(self.arrival.ready_at) + 500) / 1_000)
    }
}

/// How a task came to be queued.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// When the task became runnable.
    pub ready_at: Instant,
    /// When other work posted or woke the task, or set its timer. This is `NEVER` if none did.
    pub posted_at: Instant,
    pub poster: Poster,
}

/// Who posted a task. It is one word, since copying an enum in pieces stalls the CPU after every
/// task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Poster(u64);

impl Poster {
    pub const THIS_LOOP: Poster = Poster(u64::MAX);

    /// Another thread, and the loop that it was inside, if any.
    pub fn thread(inside: Option<LoopId>) -> Poster {
        Poster(inside.map_or(u64::MAX - 1, |sender| sender.0))
    }

    /// The posting loop's id, or a number that no loop has.
    pub fn number(self) -> u64 {
        self.0
    }
}

impl Arrival {
    #[inline]
    pub fn unposted(ready_at: Instant) -> Arrival {
        Arrival { ready_at, posted_at: Instant::NEVER, poster: Poster::THIS_LOOP }
    }

    #[inline]
    fn posted(at: Instant) -> Arrival {
        Arrival { posted_at: at, ..Arrival::unposted(at) }
    }
}

/// An event that has no duration.
#[derive(Clone, Copy)]
pub enum Note<'a> {
    /// The task has been boosted to this priority. This is sent only while watching.
    Boosted(TaskId, Priority),
    /// A task that began at this time has ended. This is sent only for notable runs.
    TaskRan(&'a TaskInfo<'a>, Instant),
    /// A [timed span](ProbeSlot::timed_span) that began at this time has ended.
    SpanRan(Span<'a>, Instant),
    /// A frame begins for the tick at this time, after this many missed ticks.
    FrameBegan(Instant, u64),
    /// An idle period that began at the first time ended at the second.
    IdlePeriod(Instant, Instant),
    /// A batch of intake that began at this time has ended. This is sent for notable batches and
    /// for bursts.
    TookIn(Instant),
    FallingAsleep,
    /// The thread is leaving the loop.
    Leaving,
    /// The loop runs again, after `FallingAsleep` or `Leaving`.
    Awake,
    /// On virtual time, nothing is left that could end the loop's sleep.
    Deadlocked,
    /// Like `Deadlocked`, but the loop goes on waiting.
    SeemsDeadlocked,
    /// This is sent periodically, so that the probe can change its interest.
    Review,
    /// The loop has been shut down.
    Finished,
}

/// Receives a loop's diagnostic events. Its methods are always called inside that loop.
pub trait Probe {
    /// A task begins. The task includes the checkpoint after it.
    fn begin_task(&self, task: TaskInfo<'_>, start: Instant);
    fn end_task(&self, task: TaskInfo<'_>, start: Instant, end: Instant);
    /// Replaces `end_task` if the task turned out to have nothing to run.
    fn discard_task(&self);
    fn enter(&self, span: Span<'_>, start: Instant);
    fn exit(&self, span: Span<'_>, start: Instant, end: Instant);
    fn note(&self, note: Note<'_>);
    fn monitor(&self) -> &Monitor;
}

/// A page reaches the monitor through a pointer, so that a library which makes none does not link
/// the diagnostics. Natively the calls around each task are inlined.
#[cfg(target_family = "wasm")]
pub type AttachedProbe = dyn Probe;
#[cfg(not(target_family = "wasm"))]
pub type AttachedProbe = Monitor;

pub struct ProbeSlot {
    probe: OnceCell<Box<AttachedProbe>>,
    /// Whether the probe wants tasks and spans, and exact times of queueing.
    is_watching: Cell<bool>,
    /// A run that lasts at least this long is notable, and is reported to the probe.
    notable_nanos: Cell<u64>,
    /// How many tasks and spans are open.
    depth: Cell<usize>,
    last_edge: Cell<Instant>,
    /// The running task, if a wake by itself may be recorded after it has ended.
    may_yield: Cell<Option<WakerId>>,
    has_yielded: Cell<bool>,
    /// How each queued task arrived, indexed by slot.
    arrivals: RefCell<Vec<(Option<Stamp>, Arrival)>>,
}

impl ProbeSlot {
    pub fn new() -> ProbeSlot {
        ProbeSlot {
            probe: OnceCell::new(),
            is_watching: Cell::new(false),
            notable_nanos: Cell::new(0),
            depth: Cell::new(0),
            last_edge: Cell::new(Instant::ZERO),
            may_yield: Cell::new(None),
            has_yielded: Cell::new(false),
            arrivals: RefCell::default(),
        }
    }

    pub fn attach(&self, probe: Box<AttachedProbe>) {
        Optional::Probe.turn_on();
        self.probe.get_or_init(|| probe);
    }

    #[inline]
    pub fn get(&self) -> Option<&AttachedProbe> {
        Optional::Probe.may_be_on().then(|| self.probe.get().map(Box::as_ref))?
    }

    pub fn set_interest(&self, spans: bool, runs_of_at_least: Duration) {
        self.notable_nanos.set(saturating_nanos(runs_of_at_least));
        if self.is_watching.replace(spans) && !spans {
            self.arrivals.take();
        }
    }

    #[inline]
    pub fn is_watching(&self) -> bool {
        Optional::Probe.may_be_on() && self.is_watching.get()
    }

    #[inline]
    pub fn is_notable(&self, run_nanos: u64) -> bool {
        run_nanos >= self.notable_nanos.get()
    }

    /// The probe, if it wants tasks and spans.
    #[inline]
    pub fn watcher(&self) -> Option<&AttachedProbe> {
        self.is_watching().then(|| self.get())?
    }

    /// Opens a task or span at about `time`, and returns the start time to record.
    #[inline]
    pub fn open(&self, time: Instant) -> Instant {
        self.depth.update(|depth| depth + 1);
        self.edge(time)
    }

    #[inline]
    pub fn close(&self, time: Instant) -> Instant {
        self.depth.update(|depth| depth - 1);
        self.edge(time)
    }

    /// Makes `time` monotonic. An estimate can be ahead of the next exact time, which would break
    /// nesting.
    #[inline]
    pub fn edge(&self, time: Instant) -> Instant {
        self.last_edge.update(|last| last.max(time));
        self.last_edge.get()
    }

    #[inline]
    pub fn span<R>(&self, clock: &Clock, span: Span<'_>, f: impl FnOnce() -> R) -> R {
        struct Exit<'a>(&'a ProbeSlot, &'a Clock, Span<'a>, Instant);

        impl Drop for Exit<'_> {
            #[inline(never)]
            fn drop(&mut self) {
                let Exit(slot, clock, span, start) = *self;
                if let Some(probe) = slot.get() {
                    probe.exit(span, start, slot.close(clock.now()));
                }
            }
        }

        let mut _exit = None;
        if let Some(probe) = self.watcher() {
            let start = self.open(clock.now());
            probe.enter(span, start);
            _exit = Some(Exit(self, clock, span, start));
        }
        f()
    }

    /// Like `span`, for work that a long task or frame lists even while the probe is not watching.
    pub fn timed_span<R>(&self, clock: &Clock, span: Span<'_>, f: impl FnOnce() -> R) -> R {
        let start = clock.now();
        let result = self.span(clock, span, f);
        self.note(Note::SpanRan(span, start));
        result
    }

    pub fn note(&self, note: Note<'_>) {
        if let Some(probe) = self.get() {
            probe.note(note);
        }
    }
}

/// Arrivals are recorded only while the probe is watching.
impl ProbeSlot {
    /// Records that the task was queued or its timer set. Any running work counts as its poster.
    #[inline(always)]
    pub fn note_queued(&self, task: WakerId, now: Instant) {
        self.change_arrival(task, |arrival| match self.depth.get() {
            0 => arrival.ready_at = now,
            _ => *arrival = Arrival::posted(now),
        });
    }

    /// Defers recording a wake of `running` by itself. The task cannot run again before it has
    /// ended, so this saves a clock read.
    #[inline(always)]
    pub fn await_yield(&self, running: Option<WakerId>) {
        self.may_yield.set(running);
        self.has_yielded.set(false);
    }

    /// Whether the queueing of `task` is left to `note_yield`.
    #[inline(always)]
    pub fn is_yield(&self, task: WakerId) -> bool {
        let is_yield = self.may_yield.get() == Some(task);
        if is_yield {
            self.has_yielded.set(true);
        }
        is_yield
    }

    /// After a short run this records nothing, since the task's age is the start of that run.
    #[inline(always)]
    pub fn note_yield(&self, task: WakerId, started: Instant, ended: Instant) {
        self.may_yield.set(None);
        if ended.nanos_since(started) > NEGLIGIBLE_NANOS && self.has_yielded.get() {
            // The time lies just inside the task, where a timeline's arrow must start.
            let posted = Arrival::posted(ended - Duration::from_nanos(125));
            self.change_arrival(task, |arrival| *arrival = posted);
        }
    }

    #[inline(never)]
    pub fn change_arrival(&self, task: WakerId, change: impl FnOnce(&mut Arrival)) {
        let (mut arrivals, index) = (self.arrivals.borrow_mut(), task.index() as usize);
        if index >= arrivals.len() {
            arrivals.resize(index + 1, (None, Arrival::unposted(Instant::NEVER)));
        }
        let (noted, arrival) = &mut arrivals[index];
        if noted.replace(task.stamp()) != Some(task.stamp()) {
            *arrival = Arrival::unposted(Instant::NEVER);
        }
        change(arrival);
    }

    /// Takes the task's recorded arrival. If there is none, the task counts as posted at
    /// `queued_at`.
    #[inline(always)]
    pub fn take_arrival(&self, task: WakerId, queued_at: Instant) -> Arrival {
        if let Some((noted, arrival)) = self.arrivals.borrow_mut().get_mut(task.index() as usize)
            && noted.take() == Some(task.stamp())
        {
            return *arrival;
        }
        Arrival::posted(queued_at)
    }
}
