//! Sleeping on virtual time, where the clock jumps to the next deadline once nothing real is awaited.

pub mod jobs;
pub mod peers;
pub mod shared_clock;
mod sleep;
mod stall;

use std::time::Duration;

pub use sleep::sleep;

use crate::core::{Core, Presence, context};
use crate::time::Sleep;

/// How long, in real time, the clock waits for a reply from outside the loop.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Goes over to virtual time at once, if the running code has just paused the driver's clock.
#[inline]
pub fn follow_pause(core: &Core) {
    if cfg!(feature = "tokio-test-util")
        && let Some(driver) = core.parker().driver()
        && core.presence() == Presence::Inside
        && core.clock().as_virtual().is_none()
    {
        driver.synchronize_clock();
    }
}

/// Notes that the future under a timeout has just been found pending. `limit` has yet to be polled.
#[inline]
pub fn note_timeout(limit: &Sleep) {
    context::try_with(|core| {
        let Some(core) = core else { return };
        follow_pause(core);
        if core.clock().as_virtual().is_some() {
            peers::note_timeout(core);
            if !limit.is_armed() {
                stall::note_new_timeout(core, limit.deadline());
            }
        }
    });
}
