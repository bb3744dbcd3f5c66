//! A thread that reports a stuck loop while it is still stuck.

use std::panic::Location;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::core::microtasks::Kind;
use crate::core::probe::Span;
use crate::ground::instant::Instant;

/// What a stuck loop is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StallKind {
    /// One task, callback or microtask has not returned.
    Blocking,
    /// Microtasks keep queueing microtasks.
    MicrotaskChain,
    /// Ticks keep queueing [ticks](crate::node::next_tick).
    TickChain,
}

/// A loop that has been in one task or frame for too long. See
/// [`Builder::watchdog`](crate::Builder::watchdog). `Display` gives it as a line of text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stall {
    /// What it is doing.
    pub kind: StallKind,
    /// Where the code that blocks was spawned or registered, or the chain's latest link queued.
    pub location: &'static Location<'static>,
    /// The task's [name](crate::scheduler::TaskBuilder::name), if it was given one.
    pub name: Option<String>,
    /// How long the task or frame has lasted so far, in real time.
    pub elapsed: Duration,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.kind {
            StallKind::Blocking => "blocking code",
            StallKind::MicrotaskChain => "a chain of microtasks",
            StallKind::TickChain => "a chain of ticks",
        };
        write!(
            f,
            "the loop has been stuck for {:.1?} in {cause} from {}",
            self.elapsed, self.location
        )?;
        self.name.iter().try_for_each(|name| write!(f, ", in the task {name:?}"))
    }
}

pub type Report = Box<dyn FnMut(&Stall) + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Asleep,
    Awake,
    Stopped,
}

/// A span that the loop is in.
struct Open {
    since: Instant,
    /// `None` for the loop's own spans: a frame, a phase, a checkpoint.
    location: Option<&'static Location<'static>>,
    /// The name of the task that it runs.
    name: Option<String>,
    /// For a checkpoint, the latest of its microtasks.
    latest_link: Option<(Kind, &'static Location<'static>)>,
}

struct Activity {
    mode: Mode,
    /// Outermost first.
    open: Vec<Open>,
    is_reported: bool,
    /// Whether the thread waits with no deadline, and so must be told of the next span.
    is_parked: bool,
}

pub struct Watchdog {
    shared: Arc<(Mutex<Activity>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    pub fn start(limit: Duration, report: Report) -> io::Result<Watchdog> {
        let activity =
            Activity { mode: Mode::Asleep, open: Vec::new(), is_reported: false, is_parked: false };
        let shared = Arc::new((Mutex::new(activity), Condvar::new()));
        let theirs = shared.clone();
        let thread = thread::Builder::new().name("frameloop-watchdog".into());
        let thread = thread.spawn(move || watch(&theirs, limit, report))?;
        Ok(Watchdog { shared, thread: Some(thread) })
    }

    pub fn enter(&self, span: Span<'_>) {
        let mut activity = self.shared.0.lock();
        if activity.open.is_empty() {
            (activity.mode, activity.is_reported) = (Mode::Awake, false);
            if std::mem::take(&mut activity.is_parked) {
                self.shared.1.notify_one();
            }
        }
        if let (Span::Microtask(kind, location), Some(checkpoint)) =
            (span, activity.open.last_mut())
        {
            checkpoint.latest_link = Some((kind, location));
        }
        let (location, name) = match span {
            Span::Task(task) => (Some(task.location), task.name.as_deref()),
            Span::Microtask(_, location) | Span::Callback(location) => (Some(location), None),
            Span::Resumed(name) => (None, Some(name)),
            Span::Checkpoint | Span::Frame | Span::Phase(_) => (None, None),
        };
        let name = name.map(str::to_owned);
        activity.open.push(Open { since: Instant::real_now(), location, name, latest_link: None });
    }

    pub fn exit(&self) {
        self.shared.0.lock().open.pop();
    }

    pub fn fall_asleep(&self) {
        self.shared.0.lock().mode = Mode::Asleep;
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.shared.0.lock().mode = Mode::Stopped;
        self.shared.1.notify_one();
        // If the report panicked, that has been printed.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn watch((activity, changed): &(Mutex<Activity>, Condvar), limit: Duration, mut report: Report) {
    let mut activity = activity.lock();
    while activity.mode != Mode::Stopped {
        if activity.mode == Mode::Asleep || activity.is_reported {
            activity.is_parked = true;
            changed.wait(&mut activity);
            continue;
        }
        let now = Instant::real_now();
        let elapsed =
            activity.open.first().map_or(Duration::ZERO, |outermost| now - outermost.since);
        match activity.diagnose(now, elapsed).filter(|_| elapsed >= limit) {
            Some(stall) => {
                activity.is_reported = true;
                MutexGuard::unlocked(&mut activity, || report(&stall));
            }
            // Between a frame's callbacks there is nobody to blame, so look again shortly.
            None => {
                changed.wait_for(&mut activity, limit.saturating_sub(elapsed).max(limit / 16));
            }
        }
    }
}

impl Activity {
    /// Blames the innermost span that accounts for half of the time.
    fn diagnose(&self, now: Instant, elapsed: Duration) -> Option<Stall> {
        let is_to_blame = |open: &&Open| now - open.since >= elapsed / 2;
        let blame = |open: &Open| match (open.location, open.latest_link) {
            (Some(location), _) => Some((StallKind::Blocking, location)),
            (_, Some((Kind::Microtask, location))) => Some((StallKind::MicrotaskChain, location)),
            (_, Some((Kind::Tick, location))) => Some((StallKind::TickChain, location)),
            (None, None) => None,
        };
        let inwards_out = || self.open.iter().rev();
        let culprit = inwards_out().filter(is_to_blame).find_map(blame);
        let (kind, location) = culprit.or_else(|| inwards_out().find_map(blame))?;
        Some(Stall {
            kind,
            location,
            name: inwards_out().find_map(|open| open.name.clone()),
            elapsed,
        })
    }
}
