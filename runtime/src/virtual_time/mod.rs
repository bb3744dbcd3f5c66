//! Sleeping on virtual time, where the clock jumps to the next deadline once nothing real is awaited.

#[cfg(not(target_family = "wasm"))]
pub mod jobs;
#[cfg(not(target_family = "wasm"))]
pub mod peers;
#[cfg(not(target_family = "wasm"))]
pub mod shared_clock;
mod sleep;

use std::time::Duration;

pub use sleep::sleep;

/// How long, in real time, the clock waits for an answer from outside the loop.
const PATIENCE: Duration = Duration::from_secs(1);
