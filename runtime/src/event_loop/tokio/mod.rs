//! Driving a tokio runtime on the loop's thread.

mod blocking_threads;
#[cfg_attr(unix, path = "bridge_unix.rs")]
#[cfg_attr(windows, path = "bridge_windows.rs")]
mod bridge;
mod driver;
#[cfg(feature = "tokio-test-util")]
mod paused_clock;
mod rounds;

pub use driver::{Options, SLICE, Tokio};
