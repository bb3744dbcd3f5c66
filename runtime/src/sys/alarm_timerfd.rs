//! Ends a wait through a timerfd, because mio rounds its own timeout up to milliseconds.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token, Waker};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use crate::util::instant::Instant;

pub struct WaitTimer {
    timer: OwnedFd,
    set_for: Instant,
}

impl WaitTimer {
    pub fn new(registry: &Registry, token: Token, _: &Arc<Waker>) -> io::Result<WaitTimer> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // Every expiry is a new edge, so the descriptor never has to be read.
        registry.register(&mut SourceFd(&timer.as_raw_fd()), token, Interest::READABLE)?;
        Ok(WaitTimer { timer, set_for: Instant::NEVER })
    }

    /// Makes the next wait end at `deadline`, and returns the timeout to give that wait.
    pub fn set(&mut self, deadline: Instant) -> io::Result<Option<Duration>> {
        let left =
            if deadline == Instant::ZERO { Duration::ZERO } else { deadline - Instant::real_now() };
        if left.is_zero() {
            return Ok(Some(left));
        }
        if deadline != self.set_for {
            let zero = Timespec::default();
            let it_value = match deadline.unless_never() {
                Some(_) => Timespec::try_from(left).map_err(io::Error::other)?,
                None => zero,
            };
            let once = Itimerspec { it_interval: zero, it_value };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
            self.set_for = deadline;
        }
        Ok(None)
    }
}
