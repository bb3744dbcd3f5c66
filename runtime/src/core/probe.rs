//! Where diagnostics attach. With nothing watching, each point costs one test of a flag.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::ids::TaskId;
use super::microtasks::Kind;
use super::queue::Queue;
use super::{Core, Location};
use crate::ground::instant::{Instant, saturating_nanos};
use crate::ground::priority::Priority;
use crate::ground::selector::{Age, Pick};

/// A step of the rendering update. They are listed in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FramePhase {
    /// Continuous input, such as pointer moves.
    Input,
    /// Resize, scroll and media query events.
    Events,
    /// Animation frame callbacks.
    AnimationFrames,
    /// The renderer's style step.
    Style,
    /// The renderer's layout step.
    Layout,
    /// Resize observers. Style and layout run again after each round that changes something.
    ResizeObservers,
    /// Working out intersections. Their observers run in a later task.
    Intersections,
    /// The renderer's paint step.
    Paint,
    /// The renderer's commit step.
    Commit,
}

pub struct TaskInfo {
    /// `None` for a callback that waited outside the task table.
    pub id: Option<TaskId>,
    pub location: Location,
    pub name: Option<Rc<str>>,
    pub queue: Rc<Queue>,
    pub priority: Priority,
    /// Since when it could have run.
    pub ready_at: Instant,
}

impl TaskInfo {
    /// Rounded to microseconds, which hides the nanoseconds that keep ages apart.
    pub fn waited_until(&self, start: Instant) -> Duration {
        Duration::from_micros((start.nanos_since(self.ready_at) + 500) / 1_000)
    }
}

/// Something that the loop does for a while. Spans nest.
#[derive(Clone, Copy)]
pub enum Span<'a> {
    /// With the checkpoint after it.
    Task(&'a TaskInfo),
    /// A listener, an observer, a frame callback or a renderer step.
    Callback(Location),
    /// A future's poll outside its own task, by the name that the task was given.
    Resumed(&'a str),
    Checkpoint,
    Microtask(Kind, Location),
    Frame,
    Phase(FramePhase),
}

/// Something that happens in an instant.
#[derive(Clone, Copy)]
pub enum Note<'a> {
    /// A task was queued, or its timer set. Sent only while watching.
    Posted(TaskId),
    /// A task or callback that began at this time has ended. Sent only for notable ones.
    TaskRan(&'a TaskInfo, Instant),
    CallbackRan(Location, Instant),
    /// A frame begins for the tick at this time, after so many missed ticks.
    FrameBegan(Instant, u64),
    PhaseRan(FramePhase, Duration),
    FrameEnded,
    /// An idle period that began at the first time ended at the second.
    IdlePeriod(Instant, Instant),
    /// The loop is about to sleep, or the thread to leave it.
    FallingAsleep,
}

pub trait Probe: Any {
    fn enter(&self, core: &Core, span: Span<'_>);
    fn exit(&self, core: &Core);
    fn note(&self, core: &Core, note: Note<'_>);
    /// Called every so often, to let it change what it asks for.
    fn review(&self, core: &Core);
    /// The loop has been shut down.
    fn finish(&self, core: &Core);
}

#[derive(Default)]
pub struct ProbeSlot {
    probe: OnceCell<Box<dyn Probe>>,
    /// Whether the probe wants spans, and exact times of queueing.
    is_watching: Cell<bool>,
    /// The probe wants to hear of what ran at least this long.
    notable_nanos: Cell<u64>,
    /// By slot, the tasks that were ready before they were queued, and the ages they then got.
    backdated: RefCell<HashMap<u32, (Age, Instant)>>,
}

impl ProbeSlot {
    pub fn attach(&self, probe: Box<dyn Probe>) {
        self.probe.get_or_init(|| probe);
    }

    pub fn get<P: Probe>(&self) -> Option<&P> {
        (&**self.probe.get()? as &dyn Any).downcast_ref()
    }

    /// When a task that has been picked could first have run.
    pub fn ready_at(&self, pick: Pick) -> Instant {
        let backdated = self.is_watching().then(|| self.backdated.borrow_mut().remove(&pick.task));
        backdated
            .flatten()
            .filter(|&(age, _)| age == pick.age)
            .map_or(pick.age.time(), |(_, time)| time)
    }

    #[inline]
    pub fn is_watching(&self) -> bool {
        self.is_watching.get()
    }

    #[inline]
    pub fn is_notable(&self, run_nanos: u64) -> bool {
        run_nanos >= self.notable_nanos.get()
    }
}

impl Core {
    #[inline]
    pub fn span<R>(&self, span: Span<'_>, f: impl FnOnce() -> R) -> R {
        struct Exit<'a>(&'a Core, &'a dyn Probe);

        impl Drop for Exit<'_> {
            fn drop(&mut self) {
                self.1.exit(self.0);
            }
        }

        let probe = if self.probe.is_watching() { self.probe.probe.get() } else { None };
        let _exit = probe.map(|probe| {
            probe.enter(self, span);
            Exit(self, &**probe)
        });
        f()
    }

    pub fn set_probe_interest(&self, spans: bool, runs_of_at_least: Duration) {
        self.probe.notable_nanos.set(saturating_nanos(runs_of_at_least));
        if self.probe.is_watching.replace(spans) != spans && self.clock.as_virtual().is_none() {
            self.remote.times_posts.store(spans, Ordering::Relaxed);
        }
    }

    /// Calls `enqueue`. If that queues the task which it returns, notes that the task has been held
    /// up since `ready_at`, by whatever kept the loop from taking it in.
    #[inline]
    pub fn backdating(&self, ready_at: Instant, enqueue: impl FnOnce() -> TaskId) {
        let last_age = || self.table.borrow().selector.last_age();
        let before = self.probe.is_watching().then(last_age);
        let task = enqueue();
        if before.is_some_and(|before| before != last_age()) && ready_at < Instant::NEVER {
            self.probe.backdated.borrow_mut().insert(task.index, (last_age(), ready_at));
        }
    }

    pub fn note(&self, note: Note<'_>) {
        if let Some(probe) = self.probe.probe.get() {
            probe.note(self, note);
        }
    }

    pub(super) fn finish_probe(&self) {
        if let Some(probe) = self.probe.probe.get() {
            probe.finish(self);
        }
    }

    pub fn review_probe(&self) {
        if let Some(probe) = self.probe.probe.get() {
            probe.review(self);
        }
    }
}
