//! What the monitor hears of: the core's spans and notes, and those of frames and idle periods.

use std::time::Duration;

use crate::core::Location;
use crate::core::probe::{Note, Span};
use crate::ground::instant::Instant;
use crate::pacing::FramePhase;

/// Something other than a task that the loop does for a while. Activities nest.
#[derive(Clone, Copy)]
pub enum Activity<'a> {
    Core(Span<'a>),
    Frame,
    Phase(FramePhase),
    /// One of the app's own.
    Named(&'a str, Location),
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
    /// One of the app's spans, which began at this time, has ended.
    SpanRan(&'a str, Location, Instant),
}
