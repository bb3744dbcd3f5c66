//! The only place that tells one operating system or CPU from another.
//!
//! Each system supplies:
//!
//! - `WaitTimer`, which makes a wait end at a deadline;
//! - `CycleCounter`, which is cheaper to read than the OS clock;
//! - `Pollable<T>`, which lets a socket be registered through a shared reference;
//! - `SHORT_READ_DRAINS`, whether a TCP read that did not fill its buffer is sure to be followed
//!   by an event when more arrives;
//! - `is_resource_shortage`, whether an error means that descriptors or buffers ran out;
//! - `is_lost_connection`, whether an error from `accept` concerns one connection only;
//! - `send`, which writes to a stream socket and raises no `SIGPIPE`;
//! - `open_at_once`, which opens a file without waiting for its other end.
//!
//! Parts of the public API that exist only on Unix are marked `cfg(unix)` where they stand.

#[cfg(not(any(target_os = "linux", target_os = "android")))]
#[path = "alarm_portable.rs"]
mod alarm;
#[cfg(any(target_os = "linux", target_os = "android"))]
#[path = "alarm_timerfd.rs"]
mod alarm;

#[cfg(not(target_arch = "x86_64"))]
#[path = "counter_none.rs"]
mod counter;
#[cfg(target_arch = "x86_64")]
#[path = "counter_tsc.rs"]
mod counter;

#[cfg(unix)]
pub mod descriptor;
pub mod valgrind;

#[cfg(unix)]
#[path = "unix.rs"]
mod family;
#[cfg(windows)]
#[path = "windows.rs"]
mod family;

pub use alarm::WaitTimer;
pub use counter::CycleCounter;
pub use family::*;
