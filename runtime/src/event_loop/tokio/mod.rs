//! Driving a tokio runtime on the loop's thread.

mod accounting;
mod blocking_threads;
#[cfg_attr(unix, path = "bridge_unix.rs")]
#[cfg_attr(windows, path = "bridge_windows.rs")]
mod bridge;
mod clock;
mod driver;
mod rounds;
mod task_context;

pub use driver::{Options, SLICE, Tokio};
