//! A snapshot of the loop's counters.

use std::time::Duration;

use super::histogram::Histogram;
use super::monitor::Monitor;
use crate::core::context;
use crate::event_loop::pacing::FrameSchedule;
use crate::sched::Account;
use crate::sched::priority::Priority;
use crate::sched::selector::QueueId;

/// What the loop has done since it was built, and what it holds now.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metrics {
    /// Tasks and idle callbacks run.
    pub tasks: u64,
    /// Microtasks and ticks run.
    pub microtasks: u64,
    /// Times that the loop asked the system for I/O events, whether or not it waited.
    pub polls: u64,
    /// Those of the polls in which it was prepared to wait.
    pub sleeps: u64,
    /// The time spent between tasks on timers, I/O events and bursts from other threads.
    pub intake_time: Duration,
    /// Timers that are set.
    pub pending_timers: usize,
    /// Frames drawn.
    pub frames_drawn: u64,
    /// Vsync ticks that went by while a frame was wanted.
    pub frames_missed: u64,
    /// The built-in queues, most urgent first, and then the others that exist.
    pub queues: Vec<QueueMetrics>,
    wait_times: [Option<Histogram>; Priority::COUNT],
}

impl Metrics {
    /// How long tasks of `priority` were queued. `None` until one has run since the
    /// [meter](super::meter()) was started, which [a builder can do](crate::Builder::record_wait_times).
    pub fn wait_times(&self, priority: Priority) -> Option<Histogram> {
        self.wait_times[priority.rank()].filter(|times| times.count > 0)
    }
}

/// The counters of one queue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueueMetrics {
    /// Its name: `default` for the built-in ones, `signal` for a `TaskController`'s.
    pub name: String,
    /// Its priority now.
    pub priority: Priority,
    /// Tasks that are queued in it.
    pub depth: usize,
    /// Tasks run.
    pub tasks: u64,
    /// Their time, with their microtasks.
    pub run_time: Duration,
}

/// The current loop's counters.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn metrics() -> Metrics {
    context::with("performance::metrics", |core| {
        let (schedule, tasks) = (core.local::<FrameSchedule>(), core.tasks());
        let metrics = |name: &str, priority, depth, account: &Account| QueueMetrics {
            name: name.to_owned(),
            priority,
            depth,
            tasks: account.tasks(),
            run_time: account.run_time(),
        };
        let built_in = Priority::ALL.into_iter().map(|priority| {
            let depth = tasks.table().selector.depth(QueueId::built_in(priority));
            metrics("default", priority, depth, core.queues().built_in_account(priority))
        });
        let app_made = core.queues().app_made().into_iter().map(|queue| {
            metrics(queue.name(), queue.priority(), tasks.depth(&queue), queue.account())
        });
        let queues: Vec<_> = built_in.chain(app_made).collect();
        let waits = Monitor::of(core).counters.get().map(|counters| &counters.wait_times);
        Metrics {
            tasks: core.queues().tasks_of_dropped() + queues.iter().map(|q| q.tasks).sum::<u64>(),
            microtasks: core.microtasks().count(),
            polls: core.parker().polls(),
            sleeps: core.parker().sleeps(),
            intake_time: core.next_check().intake_time(),
            pending_timers: core.timers().len(),
            frames_drawn: schedule.frames_drawn(),
            frames_missed: schedule.frames_missed(),
            queues,
            wait_times: Priority::ALL.map(|priority| Some(waits?[priority.rank()].read())),
        }
    })
}
