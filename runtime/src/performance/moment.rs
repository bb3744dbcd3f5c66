//! The events that the monitor gets: the core's notes, and those of frames, idle periods and spans.

use std::time::Duration;

use crate::core::Location;
use crate::core::probe::Note;
use crate::event_loop::pacing::FramePhase;
use crate::sched::priority::Priority;
use crate::util::instant::Instant;

/// Something that happens in an instant.
#[derive(Clone, Copy)]
pub enum Moment<'a> {
    Core(Note<'a>),
    /// A frame begins for the tick at this time, after this many missed ticks.
    FrameBegan(Instant, u64),
    PhaseRan(FramePhase, Duration),
    FrameEnded,
    /// An idle period that began at the first time ended at the second.
    IdlePeriod(Instant, Instant),
    /// One of the app's spans, which began at this time, has ended.
    SpanRan(&'a str, Location, Instant),
}

/// One poll of an offloaded future.
pub struct OffloadedPoll {
    pub priority: Priority,
    pub ready_at: Instant,
    pub times: [Instant; 2],
}
