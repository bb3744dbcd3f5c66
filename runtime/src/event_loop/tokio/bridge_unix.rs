//! Waiting for the loop's own poller from inside tokio's.

use std::io;
use std::os::fd::OwnedFd;
use std::task::{Context, Poll};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::core::Core;
use crate::util::instant::Instant;

pub struct Bridge(AsyncFd<OwnedFd>);

impl Bridge {
    /// Registers the loop's poller with tokio, which must be entered.
    #[allow(deprecated, reason = "it is sound for an `OwnedFd`, and older tokios have no other")]
    pub fn new(core: &Core) -> io::Result<Bridge> {
        let poller = core.reactor().descriptor().try_clone_to_owned()?;
        AsyncFd::with_interest(poller, Interest::READABLE).map(Bridge)
    }

    /// Makes tokio's next poll wake the waker of `cx`, unless `arm` is called first.
    pub fn watch(&self, core: &Core, cx: &mut Context<'_>) {
        while let Poll::Ready(Ok(mut stale)) = self.0.poll_read_ready(cx) {
            stale.clear_ready();
        }
        core.remote().unpark();
    }

    /// Prepares to sleep in tokio until the loop's poller has an event or `deadline` passes.
    /// Returns false if either has happened already, in which case the caller must not sleep.
    pub fn arm(&self, core: &Core, deadline: Instant) -> bool {
        let poller = core.reactor().poller();
        poller.park(Instant::ZERO);
        !poller.has_reports() && poller.set_alarm(deadline).is_none()
    }

    /// Fetches the loop's own events after a sleep, if tokio has seen that there are any.
    pub fn disarm(&self, core: &Core) {
        _ = self.0.try_io(Interest::READABLE, |_| {
            core.reactor().poller().park(Instant::ZERO);
            Ok(())
        });
    }
}
