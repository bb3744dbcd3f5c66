//! An animation that keeps count of its frames.

use std::time::Duration;

use frameloop::frame::{self, Frame};
use frameloop::time::Instant;

/// How an animation went.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameStats {
    pub drawn: u64,
    pub missed: u64,
    /// The longest time for which the picture stood still.
    pub longest_gap: Duration,
}

/// Calls `draw` in every frame for as long as it returns true.
pub async fn animate(mut draw: impl FnMut(Frame) -> bool) -> FrameStats {
    let mut stats = FrameStats::default();
    let mut last_drawn = Instant::now();
    loop {
        let frame = frame::next_frame().await;
        stats.drawn += 1;
        stats.missed += frame.missed();
        stats.longest_gap = stats.longest_gap.max(last_drawn.elapsed());
        last_drawn = Instant::now();
        if !draw(frame) {
            return stats;
        }
    }
}
