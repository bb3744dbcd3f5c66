//! What the watchdog reports, and how it picks the code that is responsible.

use std::fmt;
use std::panic::Location;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::label::Kind;
use super::open_spans::OpenSpan;
use crate::event_loop::pacing::FramePhase;
use crate::util::instant::Instant;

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
/// [`Builder::watchdog`](crate::Builder::watchdog). `Display` gives it as a line of text, and
/// one more for each call of its backtrace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stall {
    /// What it is doing.
    pub kind: StallKind,
    /// Where the code that blocks was spawned, registered or given a span, or where the chain's
    /// latest microtask or tick was queued.
    pub location: &'static Location<'static>,
    /// The task's [name](crate::scheduler::TaskBuilder::name), if it was given one.
    pub name: Option<String>,
    /// How long the task or frame has lasted so far, in real time.
    pub elapsed: Duration,
    /// The innermost of the app's [spans](super::span) that it is in.
    pub span: Option<String>,
    /// The phase of the frame that it is in.
    pub phase: Option<FramePhase>,
    /// The calls that the thread is in, innermost first, as far out as the loop's own. It is empty
    /// unless the feature `backtrace` is on, and the system is Linux on x86-64 or AArch64.
    ///
    /// The first report is late by the time that it takes to read the debug information. A blocked
    /// thread is read through `/proc`, which gives no frame pointer, so a frame next to the system call
    /// can be missing or spurious. A running thread gets a real-time signal, which a kernel with
    /// `CONFIG_POSIX_CPU_TIMERS_TASK_WORK` sends only between system calls.
    pub backtrace: Vec<StackFrame>,
}

/// A stall whose backtrace is worked out when it is first needed, which may be never.
pub(super) type LazyStall = Arc<LazyLock<Stall, Box<dyn FnOnce() -> Stall + Send>>>;

/// One call in a [`Stall`]'s backtrace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackFrame {
    /// The function's path, or its address if it has no symbol.
    pub function: String,
    /// The file and line that it has reached, if the program has debug information.
    pub source: Option<(PathBuf, u32)>,
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        if let Some((file, line)) = &self.source {
            write!(f, " at {}:{line}", file.display())?;
        }
        Ok(())
    }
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
        if let Some(name) = &self.name {
            write!(f, ", in the task {name:?}")?;
        }
        if let Some(span) = &self.span {
            write!(f, ", in the span {span:?}")?;
        }
        if let Some(phase) = self.phase {
            write!(f, ", in the frame's phase {phase:?}")?;
        }
        for frame in &self.backtrace {
            write!(f, "\n    in {frame}")?;
        }
        Ok(())
    }
}

impl Stall {
    /// Blames the innermost span that accounts for half of the time.
    pub(super) fn diagnose(open: &[OpenSpan], now: Instant) -> Option<Stall> {
        let elapsed = now - open.first()?.real_start;
        let blame = |span: &OpenSpan| match (span.location, span.latest_microtask) {
            (Some(location), _) => Some((StallKind::Blocking, location)),
            (_, Some((Kind::Tick, location))) => Some((StallKind::TickChain, location)),
            (_, latest) => latest.map(|(_, location)| (StallKind::MicrotaskChain, location)),
        };
        let inside_out = || open.iter().rev();
        let responsible =
            inside_out().filter(|span| now - span.real_start >= elapsed / 2).find_map(blame);
        let (kind, location) = responsible.or_else(|| inside_out().find_map(blame))?;
        let name_of = |is_apps: bool| {
            inside_out()
                .filter(|span| (span.label.kind == Kind::Named) == is_apps)
                .find_map(|span| span.name.clone())
        };
        let phase =
            inside_out().find(|span| span.label.kind == Kind::Phase).map(|span| span.label.phase());
        Some(Stall {
            kind,
            location,
            name: name_of(false),
            elapsed,
            span: name_of(true),
            phase,
            backtrace: Vec::new(),
        })
    }
}
