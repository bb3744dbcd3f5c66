//! What the monitor hears of: the core's spans and notes, and those of frames and idle periods.

use std::time::Duration;

use crate::core::probe::{Note, Span};
use crate::ground::instant::Instant;
use crate::pacing::FramePhase;

/// Something that the loop does for a while. Activities nest.
#[derive(Clone, Copy)]
pub enum Activity<'a> {
    Core(Span<'a>),
    Frame,
    Phase(FramePhase),
}

/// Something that happens in an instant.
#[derive(Clone, Copy)]
pub enum Moment<'a> {
    Core(Note<'a>),
    /// A frame begins for the tick at this time, after so many missed ticks.
    FrameBegan(Instant, u64),
    PhaseRan(FramePhase, Duration),
    FrameEnded,
    /// An idle period that began at the first time ended at the second.
    IdlePeriod(Instant, Instant),
}
