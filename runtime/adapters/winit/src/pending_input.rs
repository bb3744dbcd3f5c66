//! Seeing, in the middle of a task, that winit has events.

use std::io;
use std::time::Duration;

use frameloop::Builder;
use winit::event_loop::EventLoop;

/// Returns the longest that tasks should keep winit waiting.
#[cfg(target_os = "linux")]
pub fn watch<T>(winit: &EventLoop<T>, builder: Builder) -> io::Result<(Builder, Duration)> {
    use std::os::fd::AsFd;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let events = winit.as_fd().try_clone_to_owned()?;
    let is_readable = move || {
        poll(&mut [PollFd::new(&events, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    };
    // Xlib may have read events that the descriptor then no longer shows.
    Ok((builder.pending_input(is_readable), Duration::from_millis(1)))
}

/// winit cannot be asked here, so it gets the thread back often.
#[cfg(not(target_os = "linux"))]
pub fn watch<T>(_: &EventLoop<T>, builder: Builder) -> io::Result<(Builder, Duration)> {
    Ok((builder, Duration::from_micros(500)))
}
