//! A snapshot of the loop's counters.

use std::time::Duration;

use hdrhistogram::Histogram;

use super::monitor::Monitor;
use crate::core::context;
use crate::frame::pacer::Pacer;
use crate::ground::priority::Priority;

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
    /// Timers that are set.
    pub pending_timers: usize,
    /// Frames drawn.
    pub frames_drawn: u64,
    /// Vsync ticks that went by while a frame was wanted.
    pub frames_missed: u64,
    /// The built-in queues, most urgent first, and then the others that exist.
    pub queues: Vec<QueueMetrics>,
    wait_times: [Option<WaitTimes>; Priority::COUNT],
}

impl Metrics {
    /// How long tasks of `priority` were queued. `None` unless the loop was built to
    /// [record that](crate::Builder::record_wait_times) and one has run.
    pub fn wait_times(&self, priority: Priority) -> Option<WaitTimes> {
        self.wait_times[priority.rank()]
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

/// Percentiles of the time from being queued to starting, to three digits and to the microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitTimes {
    /// How many tasks they are of.
    pub count: u64,
    /// The median.
    pub p50: Duration,
    /// The 90th percentile.
    pub p90: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The 99.9th percentile.
    pub p999: Duration,
    /// The longest.
    pub max: Duration,
}

/// The current loop's counters.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn metrics() -> Metrics {
    context::with("performance::metrics", |core| {
        let (pacer, queues) = (core.local::<Pacer>(), core.queues.all());
        let queues: Vec<_> = (queues.iter())
            .map(|queue| QueueMetrics {
                name: queue.name.to_string(),
                priority: core.table.borrow().selector.priority(queue.id),
                depth: core.table.borrow().selector.depth(queue.id),
                tasks: queue.tasks_run(),
                run_time: queue.run_time(),
            })
            .collect();
        let waits = Monitor::of(core).wait_times.as_ref();
        Metrics {
            tasks: core.queues.tasks_of_dropped.get() + queues.iter().map(|q| q.tasks).sum::<u64>(),
            microtasks: core.microtasks.count(),
            polls: core.reactor.polls.get(),
            sleeps: core.schedule.sleeps.get(),
            pending_timers: core.timers.len(),
            frames_drawn: pacer.drawn.get(),
            frames_missed: pacer.missed.get(),
            queues,
            wait_times: Priority::ALL.map(|priority| waits?.borrow().summary(priority)),
        }
    })
}

/// Microseconds waited, for each priority.
pub(super) struct WaitHistograms([Histogram<u64>; Priority::COUNT]);

impl WaitHistograms {
    pub fn new() -> WaitHistograms {
        WaitHistograms(Priority::ALL.map(|_| Histogram::new(3).expect("three digits are allowed")))
    }

    pub fn record(&mut self, priority: Priority, waited: Duration) {
        // It grows to fit, and no clock gives a value that it cannot.
        let _ = self.0[priority.rank()].record(waited.as_micros() as u64);
    }

    fn summary(&self, priority: Priority) -> Option<WaitTimes> {
        let histogram = &self.0[priority.rank()];
        let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0]
            .map(|quantile| Duration::from_micros(histogram.value_at_quantile(quantile)));
        (!histogram.is_empty()).then_some(WaitTimes {
            count: histogram.len(),
            p50,
            p90,
            p99,
            p999,
            max,
        })
    }
}
