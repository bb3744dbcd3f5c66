//! Sleeping on virtual time, where the clock jumps to the next deadline once nothing real is awaited.

pub mod jobs;
pub mod peers;
pub mod shared_clock;
mod sleep;
mod stall;

use std::time::Duration;

pub use sleep::sleep;

use crate::core::context;
use crate::time::Sleep;

/// How long, in real time, the clock waits for a reply from outside the loop.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Notes that the future under a timeout has just been found pending. `limit` has yet to be polled.
#[inline]
pub fn note_timeout(limit: &Sleep) {
    context::try_with(|core| {
        if let Some(core) = core.filter(|core| core.clock().as_virtual().is_some()) {
            peers::note_timeout(core);
            if !limit.is_armed() {
                stall::note_new_timeout(core, limit.deadline());
            }
        }
    });
}
