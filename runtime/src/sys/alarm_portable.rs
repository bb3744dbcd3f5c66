//! Ends a wait through mio's own timeout, which the system may round up to milliseconds.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mio::{Registry, Token, Waker};

use crate::util::instant::Instant;

/// kqueue refuses timeouts of years.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub struct WaitTimer;

impl WaitTimer {
    pub fn new(_: &Registry, _: Token, _: &Arc<Waker>) -> io::Result<WaitTimer> {
        Ok(WaitTimer)
    }

    /// Returns the timeout that makes the next wait end at `deadline`.
    pub fn set(&mut self, deadline: Instant) -> io::Result<Option<Duration>> {
        Ok(deadline.unless_never().map(|time| (time - Instant::real_now()).min(LONGEST_WAIT)))
    }
}
