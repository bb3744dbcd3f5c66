//! Where diagnostics attach. With nothing watching, each point costs one test of a flag.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::scheduling::{MicrotaskKind, QueueRef};
use super::tasks::TaskId;
use crate::ground::Location;
use crate::ground::instant::{Instant, saturating_nanos};
use crate::ground::priority::Priority;
use crate::ground::selector::Age;

pub struct TaskInfo {
    /// `None` for a callback that waited outside the task table.
    pub id: Option<TaskId>,
    pub location: Location,
    pub name: Option<Rc<str>>,
    pub queue: QueueRef,
    pub priority: Priority,
    /// Since when it could have run.
    pub ready_at: Instant,
}

impl TaskInfo {
    pub fn new(location: Location, queue: QueueRef, ready_at: Instant) -> TaskInfo {
        TaskInfo { id: None, location, name: None, priority: queue.priority(), queue, ready_at }
    }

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
    /// User code that is no task: a listener, an observer, a host's entry.
    Callback(Location),
    /// A future's poll outside its own task, by the name that the task was given.
    Resumed(&'a str),
    Checkpoint,
    Microtask(MicrotaskKind, Location),
}

/// Something that happens in an instant.
#[derive(Clone, Copy)]
pub enum Note<'a> {
    /// A task was queued, or its timer set. Sent only while watching.
    Posted(TaskId),
    /// A task now runs at this priority, which it was lent. Sent only while watching.
    Borrowed(TaskId, Priority),
    /// A task or callback that began at this time has ended. Sent only for notable ones.
    TaskRan(&'a TaskInfo, Instant),
    CallbackRan(Location, Instant),
    /// A piece of intake that began at this time has ended. Sent for notable ones and for bursts.
    TookIn(Instant),
    /// The loop is about to sleep, or the thread to leave it.
    FallingAsleep,
}

/// It is always called inside its loop.
pub trait Probe: Any {
    fn enter(&self, span: Span<'_>);
    fn exit(&self);
    /// Like `exit`, for a span in which nothing turned out to happen.
    #[cfg(feature = "tokio")]
    fn discard(&self);
    fn note(&self, note: Note<'_>);
    /// Called every so often, to let it change what it asks for.
    fn review(&self);
    /// The loop has been shut down.
    fn finish(&self);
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

    pub fn set_interest(&self, spans: bool, runs_of_at_least: Duration) {
        self.notable_nanos.set(saturating_nanos(runs_of_at_least));
        self.is_watching.set(spans);
    }

    #[inline]
    pub fn is_watching(&self) -> bool {
        self.is_watching.get()
    }

    #[inline]
    pub fn is_notable(&self, run_nanos: u64) -> bool {
        run_nanos >= self.notable_nanos.get()
    }

    #[inline]
    pub fn span<R>(&self, span: Span<'_>, f: impl FnOnce() -> R) -> R {
        struct Exit<'a>(&'a dyn Probe);

        impl Drop for Exit<'_> {
            fn drop(&mut self) {
                self.0.exit();
            }
        }

        let probe = if self.is_watching() { self.probe.get() } else { None };
        let _exit = probe.map(|probe| {
            probe.enter(span);
            Exit(&**probe)
        });
        f()
    }

    /// The probe, if it wants spans.
    #[cfg(feature = "tokio")]
    pub(super) fn watcher(&self) -> Option<&dyn Probe> {
        self.probe.get().filter(|_| self.is_watching()).map(|probe| &**probe)
    }

    pub fn note(&self, note: Note<'_>) {
        self.tell(|probe| probe.note(note));
    }

    pub fn review(&self) {
        self.tell(Probe::review);
    }

    pub(super) fn finish(&self) {
        self.tell(Probe::finish);
    }

    /// The task that was queued with `age` had been held up since `ready_at`.
    pub(super) fn backdate(&self, task: TaskId, age: Age, ready_at: Instant) {
        self.backdated.borrow_mut().insert(task.index, (age, ready_at));
    }

    /// When a task that has been picked could first have run.
    pub(super) fn ready_at(&self, task: TaskId, age: Age) -> Instant {
        let backdated = self.is_watching().then(|| self.backdated.borrow_mut().remove(&task.index));
        backdated
            .flatten()
            .filter(|&(queued, _)| queued == age)
            .map_or(age.time(), |(_, time)| time)
    }

    #[inline]
    pub(super) fn tell(&self, tell: impl FnOnce(&dyn Probe)) {
        if let Some(probe) = self.probe.get() {
            tell(&**probe);
        }
    }
}
