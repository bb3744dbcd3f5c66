//! The figures that a loop keeps up to date for other threads to read, once its meter is started.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::histogram::SharedHistogram;
use crate::core::Core;
use crate::event_loop::pacing::FrameSchedule;
use crate::sched::priority::Priority;

#[derive(Default)]
pub struct Counters {
    pub run_times: [SharedHistogram; Priority::COUNT],
    pub wait_times: [SharedHistogram; Priority::COUNT],
    pub live_tasks: AtomicUsize,
    pub pending_timers: AtomicUsize,
    pub frames_drawn: AtomicU64,
    pub frames_missed: AtomicU64,
}

impl Counters {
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
