//! Detects in the middle of a task that winit has events waiting.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use frameloop::Builder;
use winit::event_loop::EventLoop;

/// The longest that tasks keep winit waiting. Xlib may have read events that its descriptor then no
/// longer shows, and other systems cannot be polled at all.
pub const BUDGET: Duration =
    Duration::from_micros(if cfg!(target_os = "linux") { 1_000 } else { 500 });

/// This is set while the app requests its own redraws. Its request for the next redraw looks like input, and
/// would leave tasks only one step a frame.
pub type IgnoreInput = Rc<Cell<bool>>;

#[cfg(target_os = "linux")]
pub fn watch<T>(
    winit: &EventLoop<T>,
    builder: Builder,
    ignores_input: IgnoreInput,
) -> io::Result<Builder> {
    use std::os::fd::AsFd;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let events = winit.as_fd().try_clone_to_owned()?;
    let is_readable = move || {
        poll(&mut [PollFd::new(&events, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    };
    Ok(builder.pending_input(move || !ignores_input.get() && is_readable()))
}

#[cfg(not(target_os = "linux"))]
pub fn watch<T>(_: &EventLoop<T>, builder: Builder, _: IgnoreInput) -> io::Result<Builder> {
    Ok(builder)
}
