//! What differs between operating systems and CPUs. `fs`, `io` and `signal` have such files of their own.
//!
//! Each system supplies:
//!
//! - `WaitTimer`, which makes a wait end at a deadline;
//! - `CycleCounter`, which is cheaper to read than the OS clock;
//! - `priority`, which lowers the calling thread or shortens its slice;
//! - `Pollable<T>`, which lets a socket be registered through a shared reference;
//! - `SHORT_READ_DRAINS`, whether a TCP read that did not fill its buffer is sure to be followed
//!   by an event when more arrives;
//! - `is_resource_shortage`, whether an error means that descriptors or buffers ran out;
//! - `is_lost_connection`, whether an error from `accept` concerns one connection only;
//! - `send`, which writes to a stream socket and raises no `SIGPIPE`;
//! - `receive_datagram`, which receives as Unix does;
//! - `CONNECT_NEEDS_EVENT`, whether a socket that is still connecting can look connected;
//! - `open_at_once`, which opens a file without waiting for its other end;
//! - `is_locked_elsewhere`, which marks a file as being written, and lets readers in;
//! - `nanos_since_epoch` and `print_error`.
//!
//! A page has no sockets, and supplies only the last three items. Parts of the public API that
//! exist only on some systems have their own `cfg`.

// mio's poll(2) back end is level-triggered, and has no descriptor of its own.
#[cfg(not(any(
    windows,
    target_vendor = "apple",
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd",
    target_os = "netbsd",
    target_os = "openbsd",
    target_os = "dragonfly",
    target_os = "illumos",
    all(target_family = "wasm", target_os = "unknown"),
)))]
compile_error!("frameloop needs epoll, kqueue, Windows or `wasm32-unknown-unknown`");
#[cfg(mio_unsupported_force_poll_poll)]
compile_error!("frameloop does not work on mio's poll(2) back end");

#[cfg(not(target_family = "wasm"))]
#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "alarm_timerfd.rs")]
#[cfg_attr(target_vendor = "apple", path = "alarm_kqueue.rs")]
#[cfg_attr(windows, path = "alarm_windows.rs")]
#[cfg_attr(
    not(any(windows, target_vendor = "apple", target_os = "linux", target_os = "android")),
    path = "alarm_portable.rs"
)]
mod alarm;

#[cfg_attr(not(target_arch = "x86_64"), path = "counter_none.rs")]
#[cfg_attr(target_arch = "x86_64", path = "counter_tsc.rs")]
mod counter;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(target_family = "wasm", path = "page.rs")]
mod family;

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "priority_linux.rs")]
#[cfg_attr(target_vendor = "apple", path = "priority_apple.rs")]
#[cfg_attr(windows, path = "priority_windows.rs")]
#[cfg_attr(
    not(any(windows, target_vendor = "apple", target_os = "linux", target_os = "android")),
    path = "priority_none.rs"
)]
mod priority;

#[cfg(not(target_family = "wasm"))]
mod children;
#[cfg(unix)]
pub mod descriptor;
#[cfg(not(target_family = "wasm"))]
mod native;
mod per_process;
pub mod threads;
pub mod valgrind;
#[cfg(any(windows, test))]
mod winsock;

/// Whether a fast path is worth its second copy of the code, which a page would have to download.
pub const HAS_FAST_PATHS: bool = !cfg!(target_family = "wasm");

/// Whether there can be a second thread. Without one, the code that serves it is left out.
pub const HAS_THREADS: bool = cfg!(any(not(target_family = "wasm"), target_feature = "atomics"));

pub use counter::CycleCounter;
pub use family::*;
pub use per_process::PerProcess;
#[cfg(not(target_family = "wasm"))]
pub use {alarm::WaitTimer, children::child_processes, native::*};
