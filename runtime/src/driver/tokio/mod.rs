//! Driving a tokio runtime on the loop's thread.

#[cfg(unix)]
#[path = "bridge_unix.rs"]
mod bridge;
mod guest;
#[cfg(feature = "tokio-test-util")]
mod paused_clock;
mod rounds;

pub use guest::{Options, SLICE, Tokio};
