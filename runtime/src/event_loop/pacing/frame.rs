//! What a frame's callbacks are told of it.

use std::time::Duration;

use crate::util::instant::Instant;

/// One frame. Every callback of the frame gets the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub(super) timestamp: Instant,
    pub(super) number: u64,
    pub(super) missed: u64,
    pub(super) interval: Duration,
}

impl Frame {
    /// The time of the frame's vsync tick, which animations should go by.
    pub fn timestamp(&self) -> Instant {
        self.timestamp
    }

    /// How many frames its surface has had, this one included.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// How many ticks went by unused while this frame was wanted. If it was asked for within an
    /// interval of a slow frame's end, those which that one overran count too.
    pub fn missed(&self) -> u64 {
        self.missed
    }

    /// The time between vsync ticks. In a page it follows the rate that was set, not the display's.
    pub fn interval(&self) -> Duration {
        self.interval
    }
}
