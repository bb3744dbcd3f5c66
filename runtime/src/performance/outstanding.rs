//! What a loop has yet to finish, and what each task is waiting for.

use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::group::group_by;
use crate::core::{Core, context};
use crate::reactor::Alarm;
use crate::sched::notify;
use crate::sched::priority::Priority;
use crate::task::survey::{self, Surveyed};
use crate::task::{TaskId, waker};
use crate::web::profile;

/// Lists the current loop's unfinished tasks, and whatever else keeps it alive.
///
/// To learn why `run` has not returned, post this from another thread:
///
/// ```
/// # let handle = frameloop::EventLoop::builder().build()?.handle();
/// use frameloop::{Priority, performance};
///
/// let _ = handle.post_task(Priority::Control, || eprintln!("{}", performance::outstanding()));
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn outstanding() -> Outstanding {
    context::with("performance::outstanding", Outstanding::of)
}

pub(super) fn explain_deadlock(core: &Core) -> String {
    format!(
        "this loop on virtual time has no deadline left, and nothing has woken it. If it waits for \
         a thread, a process or a socket, use `time::hold_clock`.\n{}",
        Outstanding::of(core)
    )
}

/// What [`outstanding`] found. `Display` gives a line for each item, and counts those that are alike.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outstanding {
    /// Futures that have not ended, and callbacks that are queued or wait for a timer, oldest first.
    pub tasks: Vec<LiveTask>,
    /// Whatever else keeps [`run`](crate::EventLoop::run) going.
    pub resources: Vec<LiveResource>,
}

/// A task that has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveTask {
    /// Its [name](crate::scheduler::TaskBuilder::name), if it was given one.
    pub name: Option<String>,
    /// Where it was spawned or posted. A `with_priority` has an entry of its own.
    pub location: &'static Location<'static>,
    /// Its priority now, with any that it has inherited.
    pub priority: Priority,
    /// What it is doing.
    pub state: TaskState,
    /// What it is known to wait for. A channel, a promise or another crate's lock is not seen, nor
    /// is anything inside a combinator with wakers of its own.
    pub waits_for: Vec<WaitReason>,
    /// The time since the task that made it began.
    pub age: Duration,
    /// Whether `run` waits for it.
    pub keeps_alive: bool,
}

/// What a [`LiveTask`] is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// It is being polled.
    Running,
    /// It waits for its turn.
    Queued,
    /// Its queue is paused, or over its budget.
    Paused,
    /// It waits to be woken.
    Waiting,
}

/// Something that would wake a [`LiveTask`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitReason {
    /// A timer, with the time that is left.
    Timer(Duration),
    /// A socket or descriptor.
    Io,
    /// The end of the task that was spawned here.
    Task(&'static Location<'static>),
    /// One of [our locks](crate::sync).
    Lock,
    /// A job on the blocking pool.
    BlockingJob,
    /// The end of an offloaded future, which the task stands for.
    Offloaded,
}

/// Something other than a task that keeps a loop alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveResource {
    /// What it is, for people to read: "a blocking job", for one.
    pub description: &'static str,
    /// Where it, or the task that made it, comes from.
    pub location: Option<&'static Location<'static>>,
}

impl Outstanding {
    fn of(core: &Core) -> Outstanding {
        let (mut tasks, now) = (survey::all(core), core.clock().now());
        tasks.sort_by_key(|task| task.born);
        let (mut holds, mut waits) =
            (core.liveness().purposes(), HashMap::<TaskId, Vec<WaitReason>>::new());
        let mut note = |task: Option<TaskId>, wait| {
            if let Some(task) = task {
                waits.entry(task).or_default().push(wait);
            }
        };
        core.timers().survey(|deadline, alarm| match *alarm {
            Alarm::Future(task) => {
                note(core.tasks().resolve(task), WaitReason::Timer(deadline - now))
            }
            Alarm::Callback(task) => note(Some(task), WaitReason::Timer(deadline - now)),
            Alarm::Waker { keeps_alive: true, .. } => holds.push(("a timer", None)),
            _ => {}
        });
        let task_of = |waiter: &_| core.tasks().resolve(waker::task_of(waiter, core.id())?);
        core.reactor().survey(|waiter| note(task_of(waiter), WaitReason::Io));
        note(core.parker().driver().map(|driver| driver.task()), WaitReason::Io);
        for task in &tasks {
            note(task.joiner, WaitReason::Task(core.tasks().location(task.id)));
        }
        holds.extend(
            core.remote().holders().into_iter().map(|at| ("a `KeepAlive` guard", Some(at))),
        );

        let describe = |task: &Surveyed| {
            let (tasks, id) = (core.tasks(), task.id);
            let mut waits_for = waits.remove(&id).unwrap_or_default();
            waits_for.extend(notify::observers(core, id).iter().filter_map(|it| it.wait_reason()));
            let state = match task {
                Surveyed { is_running: true, .. } => TaskState::Running,
                _ if tasks.is_paused(id) && !profile::is_phase(core, &tasks.scope(id)) => {
                    TaskState::Paused
                }
                Surveyed { is_queued: true, .. } => TaskState::Queued,
                _ => TaskState::Waiting,
            };
            LiveTask {
                name: tasks.name(id).as_deref().map(str::to_owned),
                location: tasks.location(id),
                priority: tasks.priority(id).unwrap_or_default(),
                state,
                waits_for,
                age: now - task.born,
                keeps_alive: tasks.keeps_alive(id),
            }
        };
        let resource = |(description, location)| LiveResource { description, location };
        let resources = holds.into_iter().map(resource).collect();
        Outstanding { tasks: tasks.iter().map(describe).collect(), resources }
    }
}

impl fmt::Display for Outstanding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "live tasks: {}, live resources: {}", self.tasks.len(), self.resources.len())?;
        let group_key = |task: &LiveTask| {
            let waits: Vec<_> = task.waits_for.iter().map(std::mem::discriminant).collect();
            (task.location, task.name.clone(), task.priority, task.state, task.keeps_alive, waits)
        };
        write_groups(f, group_by(&self.tasks, group_key))?;
        write_groups(f, group_by(&self.resources, |it| (it.description, it.location)))
    }
}

fn write_groups(f: &mut fmt::Formatter<'_>, groups: Vec<Vec<impl fmt::Display>>) -> fmt::Result {
    for group in groups {
        write!(f, "\n  {}", group[0])?;
        if group.len() > 1 {
            write!(f, "; and {} more like it", group.len() - 1)?;
        }
    }
    Ok(())
}

impl fmt::Display for LiveTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task ")?;
        if let Some(name) = &self.name {
            write!(f, "{name:?} ")?;
        }
        write!(f, "from {}, at {:?}, {:.1?} old: ", self.location, self.priority, self.age)?;
        let waits: Vec<_> = self.waits_for.iter().map(WaitReason::to_string).collect();
        match self.state {
            TaskState::Running => f.write_str("running"),
            TaskState::Queued => f.write_str("queued"),
            TaskState::Paused => f.write_str("paused"),
            TaskState::Waiting if waits.is_empty() => {
                f.write_str("waiting for a wake, as from a channel")
            }
            TaskState::Waiting => write!(f, "waiting for {}", waits.join(" or ")),
        }?;
        if self.keeps_alive { Ok(()) } else { f.write_str(", without keeping the loop alive") }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            WaitReason::Timer(left) => write!(f, "a timer in {left:.1?}"),
            WaitReason::Io => f.write_str("I/O"),
            WaitReason::Task(location) => write!(f, "the task from {location}"),
            WaitReason::Lock => f.write_str("a lock"),
            WaitReason::BlockingJob => f.write_str("a blocking job"),
            WaitReason::Offloaded => f.write_str("an offloaded future"),
        }
    }
}

impl fmt::Display for LiveResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description)?;
        if let Some(location) = self.location {
            write!(f, " from {location}")?;
        }
        Ok(())
    }
}
