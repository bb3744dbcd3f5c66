//! Sleeping on virtual time, where the clock jumps to the next deadline once nothing real is awaited.

#[cfg(not(target_family = "wasm"))]
pub mod jobs;
#[cfg(not(target_family = "wasm"))]
pub mod peers;
#[cfg(not(target_family = "wasm"))]
pub mod shared_clock;
mod sleep;
#[cfg(not(target_family = "wasm"))]
mod stall;

pub use sleep::sleep;

/// How long, in real time, the clock waits for a reply from outside the loop.
#[cfg(not(target_family = "wasm"))]
const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_secs(1);

/// Notes that the future under a timeout has just been found pending. `limit` has yet to be polled.
#[cfg(not(target_family = "wasm"))]
#[inline]
pub fn note_timeout(limit: &crate::time::Sleep) {
    crate::core::context::try_with(|core| {
        if let Some(core) = core.filter(|core| core.clock().as_virtual().is_some()) {
            peers::note_timeout(core);
            if !limit.is_armed() {
                stall::note_new_timeout(core, limit.deadline());
            }
        }
    });
}
