//! A thread that reports a stuck loop while it is still stuck.

use std::panic::Location;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::activity::Activity;
use crate::core::errors::{self, catch};
use crate::core::probe::Span;
use crate::core::scheduling::MicrotaskKind;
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
    latest_link: Option<(MicrotaskKind, &'static Location<'static>)>,
}

struct Watched {
    mode: Mode,
    /// Outermost first.
    open: Vec<Open>,
    is_reported: bool,
    /// Whether the thread waits with no deadline, and so must be told of the next span.
    is_parked: bool,
}

pub struct Watchdog {
    shared: Arc<(Mutex<Watched>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    pub fn start(limit: Duration, report: Report) -> io::Result<Watchdog> {
        let watched =
            Watched { mode: Mode::Asleep, open: Vec::new(), is_reported: false, is_parked: false };
        let shared = Arc::new((Mutex::new(watched), Condvar::new()));
        let theirs = shared.clone();
        let thread = thread::Builder::new().name("frameloop-watchdog".into());
        let thread = thread.spawn(move || watch(&theirs, limit, report))?;
        Ok(Watchdog { shared, thread: Some(thread) })
    }

    pub fn enter(&self, span: Activity<'_>) {
        let mut watched = self.shared.0.lock();
        if watched.open.is_empty() {
            (watched.mode, watched.is_reported) = (Mode::Awake, false);
            if std::mem::take(&mut watched.is_parked) {
                self.shared.1.notify_one();
            }
        }
        if let (Activity::Core(Span::Microtask(kind, location)), Some(checkpoint)) =
            (span, watched.open.last_mut())
        {
            checkpoint.latest_link = Some((kind, location));
        }
        let (location, name) = match span {
            Activity::Core(Span::Task(task)) => (Some(task.location), task.name.as_deref()),
            Activity::Core(Span::Microtask(_, location))
            | Activity::Core(Span::Callback(location)) => (Some(location), None),
            Activity::Core(Span::Resumed(name)) => (None, Some(name)),
            Activity::Core(Span::Checkpoint) | Activity::Frame | Activity::Phase(_) => (None, None),
        };
        let name = name.map(str::to_owned);
        watched.open.push(Open { since: Instant::real_now(), location, name, latest_link: None });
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
        // If the report's destructor panicked, that has been printed.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn watch((watched, changed): &(Mutex<Watched>, Condvar), limit: Duration, mut report: Report) {
    let mut watched = watched.lock();
    while watched.mode != Mode::Stopped {
        if watched.mode == Mode::Asleep || watched.is_reported {
            watched.is_parked = true;
            changed.wait(&mut watched);
            continue;
        }
        let now = Instant::real_now();
        let elapsed =
            watched.open.first().map_or(Duration::ZERO, |outermost| now - outermost.since);
        match watched.diagnose(now, elapsed).filter(|_| elapsed >= limit) {
            Some(stall) => {
                watched.is_reported = true;
                MutexGuard::unlocked(&mut watched, || {
                    // The loop is stuck, so its hook cannot be told.
                    if let Err(caught) = catch(stall.location, || report(&stall)) {
                        errors::print(&format_args!(
                            "the watchdog's report panicked: {}",
                            caught.panic().message()
                        ));
                    }
                });
            }
            // Between a frame's callbacks there is nobody to blame, so look again shortly.
            None => {
                changed.wait_for(&mut watched, limit.saturating_sub(elapsed).max(limit / 16));
            }
        }
    }
}

impl Watched {
    /// Blames the innermost span that accounts for half of the time.
    fn diagnose(&self, now: Instant, elapsed: Duration) -> Option<Stall> {
        let is_to_blame = |open: &&Open| now - open.since >= elapsed / 2;
        let blame = |open: &Open| match (open.location, open.latest_link) {
            (Some(location), _) => Some((StallKind::Blocking, location)),
            (_, Some((MicrotaskKind::Ordinary, location))) => {
                Some((StallKind::MicrotaskChain, location))
            }
            (_, Some((MicrotaskKind::Tick, location))) => Some((StallKind::TickChain, location)),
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
