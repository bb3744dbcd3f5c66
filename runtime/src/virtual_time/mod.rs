//! Sleeping on virtual time, where the clock jumps to the next deadline once nothing real is awaited.

#[cfg(not(target_family = "wasm"))]
pub mod jobs;
#[cfg(not(target_family = "wasm"))]
pub mod peers;
#[cfg(not(target_family = "wasm"))]
pub mod shared_clock;
mod sleep;
#[cfg(not(target_family = "wasm"))]
pub mod stall;

pub use sleep::sleep;

/// How long, in real time, the clock waits for an answer from outside the loop.
#[cfg(not(target_family = "wasm"))]
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);
