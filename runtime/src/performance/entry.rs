//! The entries that observers get, and their text.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::group::group_by;
use crate::event_loop::pacing::FramePhase;
use crate::sched::priority::Priority;
use crate::util::instant::Instant;

/// Something worth knowing that happened in a loop. `Display` gives it as a line of text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "PerformanceEntry")]
pub enum Entry {
    /// A task ran for at least the [threshold](crate::Builder::long_task_threshold).
    LongTask(LongTask),
    /// A frame, with the tasks that held it up, took at least that long.
    LongFrame(LongFrame),
    /// Vsync ticks went by while a frame was wanted.
    DroppedFrames(DroppedFrames),
    /// The app called [`mark`](super::mark).
    Mark(Mark),
    /// The app called [`measure`](super::measure).
    Measure(Measure),
    /// Taking in a burst of timers, wakes or sockets took at least the threshold. Only `Control`
    /// and `Input` tasks and frames ran between its pieces, and the duration leaves those out.
    LongIntake(Measure),
}

/// One run of a task, with the microtasks after it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LongTask {
    /// Where it was spawned or posted.
    pub location: &'static Location<'static>,
    /// Its [name](crate::scheduler::TaskBuilder::name), if it was given one.
    pub name: Option<String>,
    /// Its queue's name: `default` for the built-in ones.
    pub queue: String,
    /// Its priority when it began.
    pub priority: Priority,
    /// When it began.
    pub start: Instant,
    /// How long it had been ready. While anything observes, that counts from the wake, the post or
    /// the timer's deadline. Otherwise it counts from the start of the task that queued it, or from
    /// when the loop took it in.
    ///
    /// For a task that yields it counts from that task's end. For a socket, or a wake from another
    /// thread, it counts from when the loop noticed.
    pub waited: Duration,
    /// How long it ran.
    pub ran: Duration,
    /// Its listeners that took 5 ms or more, and while anything observes, such microtasks too.
    pub callbacks: Vec<SlowCallback>,
}

/// A listener, observer, frame callback, renderer step or microtask that took 5 ms or more, or one
/// of the app's [spans](super::span) whose runs did together.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SlowCallback {
    /// Where it was registered.
    pub location: &'static Location<'static>,
    /// How long it ran.
    pub ran: Duration,
    /// Its name, if it is a span.
    pub span: Option<String>,
}

/// A frame that was slow to come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "long-animation-frame")]
pub struct LongFrame {
    /// When the rendering update began.
    pub start: Instant,
    /// The time of the update and of `tasks` together.
    pub duration: Duration,
    /// The time of each phase that ran, in all its rounds, in order.
    pub phases: Vec<(FramePhase, Duration)>,
    /// The update's callbacks that took 5 ms or more.
    pub callbacks: Vec<SlowCallback>,
    /// Of the tasks of 5 ms or more that ended while the frame was wanted, those that ended after
    /// it was due, and the longest of the others.
    pub tasks: Vec<LongTask>,
}

/// Frames that were wanted and not drawn.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DroppedFrames {
    /// The timestamp of the frame that was drawn at last.
    pub timestamp: Instant,
    /// How many went before it.
    pub count: u64,
}

/// A moment that the app has named.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mark {
    /// The app's name for it.
    pub name: String,
    /// When it was.
    pub time: Instant,
}

/// A stretch of time with a name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measure {
    /// The app's name for it, or `intake` for a long intake.
    pub name: String,
    /// When it began.
    pub start: Instant,
    /// How long it lasted.
    pub duration: Duration,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Entry::LongTask(task) => write!(f, "long task: {task}"),
            Entry::LongFrame(frame) => {
                write!(f, "long frame: {:.1?}", frame.duration)?;
                for runs in group_by(&frame.tasks, |task| (task.location, &task.name)) {
                    let ran = runs.iter().map(|task| task.ran).sum();
                    write!(
                        f,
                        "; held up {}{}",
                        LongTask { ran, ..runs[0].clone() },
                        count_of(&runs)
                    )?;
                }
                write_callbacks(f, "; ", &frame.callbacks)?;
                if let Some((phase, ran)) = frame.phases.iter().max_by_key(|(_, ran)| *ran)
                    && *ran >= frame.duration / 10
                {
                    write!(f, "; {ran:.1?} in the phase {phase:?}")?;
                }
                Ok(())
            }
            Entry::DroppedFrames(dropped) => write!(f, "dropped frames: {}", dropped.count),
            Entry::LongIntake(intake) => write!(f, "long intake: {:.1?}", intake.duration),
            Entry::Mark(mark) => write!(f, "mark {:?}", mark.name),
            Entry::Measure(measure) => {
                write!(f, "measure {:?}: {:.1?}", measure.name, measure.duration)
            }
        }
    }
}

impl fmt::Display for LongTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1?} by the task ", self.ran)?;
        if let Some(name) = &self.name {
            write!(f, "{name:?} ")?;
        }
        write!(f, "from {}", self.location)?;
        write_callbacks(f, ", of which ", &self.callbacks)
    }
}

impl fmt::Display for SlowCallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.span {
            Some(name) => write!(f, "{:.1?} in the span {name:?} at {}", self.ran, self.location),
            None => write!(f, "{:.1?} in the callback from {}", self.ran, self.location),
        }
    }
}

fn write_callbacks(
    f: &mut fmt::Formatter<'_>,
    lead: &str,
    callbacks: &[SlowCallback],
) -> fmt::Result {
    for runs in group_by(callbacks, |callback| (callback.location, &callback.span)) {
        let ran = runs.iter().map(|callback| callback.ran).sum();
        write!(f, "{lead}{}{}", SlowCallback { ran, ..runs[0].clone() }, count_of(&runs))?;
    }
    Ok(())
}

fn count_of<T>(runs: &[T]) -> String {
    if runs.len() > 1 { format!(" ({} runs)", runs.len()) } else { String::new() }
}
