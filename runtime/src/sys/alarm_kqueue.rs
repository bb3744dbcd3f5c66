//! Ends a wait through a kqueue timer. A wait's own timeout may be put off to save power, and does
//! not make the queue's descriptor readable.
#![allow(unsafe_code)]

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr};

use mio::{Registry, Token, Waker};

use crate::util::instant::Instant;

/// kqueue refuses timers of centuries.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub struct WaitTimer {
    queue: Registry,
    token: Token,
    set_for: Instant,
}

impl WaitTimer {
    pub fn new(registry: &Registry, token: Token, _: &Arc<Waker>) -> io::Result<WaitTimer> {
        Ok(WaitTimer { queue: registry.try_clone()?, token, set_for: Instant::NEVER })
    }

    /// Makes the next wait end at `deadline`, and returns the timeout to give that wait.
    pub fn set(&mut self, deadline: Instant) -> io::Result<Option<Duration>> {
        let left = deadline - Instant::real_now();
        if left.is_zero() {
            return Ok(Some(left));
        }
        let is_near = left <= LONGEST_WAIT;
        let wanted = if is_near { deadline } else { Instant::NEVER };
        if std::mem::replace(&mut self.set_for, wanted) != wanted {
            // Deleting also discards an expiry that has not been reported. There may be no timer.
            let _ = self.change(libc::EV_DELETE, Duration::ZERO);
            if is_near {
                self.change(libc::EV_ADD | libc::EV_ONESHOT, left)?;
            }
        }
        Ok(deadline.unless_never().filter(|_| !is_near).and(Some(LONGEST_WAIT)))
    }

    fn change(&self, flags: u16, delay: Duration) -> io::Result<()> {
        let change = libc::kevent {
            ident: 0,
            filter: libc::EVFILT_TIMER,
            flags,
            fflags: libc::NOTE_NSECONDS | libc::NOTE_CRITICAL,
            data: delay.as_nanos().try_into().map_err(io::Error::other)?,
            udata: ptr::without_provenance_mut(self.token.0),
        };
        // SAFETY: it reads one change, and is given no room for events.
        match unsafe {
            libc::kevent(self.queue.as_raw_fd(), &change, 1, ptr::null_mut(), 0, ptr::null())
        } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}
