//! Driving a tokio runtime on the loop's thread.

mod blocking_threads;
#[cfg_attr(unix, path = "bridge_unix.rs")]
#[cfg_attr(windows, path = "bridge_windows.rs")]
mod bridge;
mod guest;
#[cfg(feature = "tokio-test-util")]
mod paused_clock;
mod rounds;

pub use guest::{Options, SLICE, Tokio};
