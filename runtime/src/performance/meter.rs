//! Metrics for a service to export.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::histogram::{Histogram, SharedHistogram};
use super::monitor::Monitor;
use crate::core::probe::Note;
use crate::core::{Core, context};
use crate::event_loop::pacing::FrameSchedule;
use crate::remote::{OffLoop, send};
use crate::sched::priority::Priority;
use crate::util::instant::{Instant, saturating_nanos};

/// The current loop's meter. The first call starts it, unless
/// [`record_wait_times`](crate::Builder::record_wait_times) has. Each task then costs a little more.
///
/// ```
/// use frameloop::{Priority, performance, spawn_at};
///
/// let meter = frameloop::block_on(async {
///     let meter = performance::meter();
///     spawn_at(Priority::Input, async {}).await.unwrap();
///     meter
/// });
/// let reading = std::thread::spawn(move || meter.read()).join().unwrap();
/// assert_eq!(reading.run_times(Priority::Input).count(), 1);
/// ```
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn meter() -> Meter {
    context::with("performance::meter", |core| {
        let counters = Monitor::of(core).counters.get_or_init(Arc::default).clone();
        core.probe().note(Note::Review);
        Meter(counters)
    })
}

/// Counts a wait that a supervisor imposed, and that the loop therefore did not see.
pub fn record_wait(priority: Priority, wait: Duration) {
    let record = move |core: &Core| {
        if let Some(counters) = Monitor::of(core).counters.get() {
            counters.wait_times[priority.rank()].record(saturating_nanos(wait));
        }
    };
    context::try_with(|core| match core {
        Some(core) => record(core),
        None => drop(send::command(&OffLoop::expect("record_wait").remote, record)),
    });
}

/// Reads one loop's figures from any thread, even while the loop is stuck or after it has gone.
#[derive(Clone)]
pub struct Meter(Arc<Counters>);

impl Meter {
    /// The figures now. The histograms hold every task that has ended. The rest is as it was when
    /// the loop last looked at I/O or went to sleep.
    pub fn read(&self) -> Reading {
        let counters = &*self.0;
        Reading {
            live_tasks: counters.live_tasks.load(Relaxed),
            pending_timers: counters.pending_timers.load(Relaxed),
            frames_drawn: counters.frames_drawn.load(Relaxed),
            frames_missed: counters.frames_missed.load(Relaxed),
            run_times: counters.run_times.each_ref().map(|times| times.read()),
            wait_times: counters.wait_times.each_ref().map(|times| times.read()),
        }
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meter").finish_non_exhaustive()
    }
}

/// What a [`Meter`] showed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// Futures that have not ended, tokio's too, and callbacks that are queued or wait for a timer.
    pub live_tasks: usize,
    /// Timers that are set.
    pub pending_timers: usize,
    /// Frames drawn.
    pub frames_drawn: u64,
    /// Vsync ticks that went by while a frame was wanted.
    pub frames_missed: u64,
    run_times: [Histogram; Priority::COUNT],
    wait_times: [Histogram; Priority::COUNT],
}

impl Reading {
    /// How long tasks ran at `priority`, with their microtasks, whichever queue they were in. Each
    /// poll of a future is one task, on the loop's thread or offloaded.
    pub fn run_times(&self, priority: Priority) -> &Histogram {
        &self.run_times[priority.rank()]
    }

    /// How long those tasks had been ready before they ran.
    pub fn wait_times(&self, priority: Priority) -> &Histogram {
        &self.wait_times[priority.rank()]
    }
}

/// The figures that a loop keeps up to date for other threads to read, once its meter is started.
#[derive(Default)]
pub struct Counters {
    run_times: [SharedHistogram; Priority::COUNT],
    pub(super) wait_times: [SharedHistogram; Priority::COUNT],
    live_tasks: AtomicUsize,
    pending_timers: AtomicUsize,
    frames_drawn: AtomicU64,
    frames_missed: AtomicU64,
}

impl Counters {
    #[inline(always)]
    pub fn count_run(&self, priority: Priority, ready_at: Instant, [start, end]: [Instant; 2]) {
        self.wait_times[priority.rank()].record(start.nanos_since(ready_at));
        self.run_times[priority.rank()].record(end.nanos_since(start));
    }

    /// Copies the figures that the loop keeps anyway.
    pub fn refresh(&self, core: &Core) {
        let driven = core.parker().driver().map_or(0, |driver| driver.live_tasks());
        self.live_tasks.store(core.tasks().unfinished() + driven, Relaxed);
        self.pending_timers.store(core.timers().len(), Relaxed);
        if let Some(schedule) = core.existing_local::<FrameSchedule>() {
            self.frames_drawn.store(schedule.frames_drawn(), Relaxed);
            self.frames_missed.store(schedule.frames_missed(), Relaxed);
        }
    }
}
