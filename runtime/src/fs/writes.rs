//! Seeing that no write, and no failure of one, is lost when its future or its loop is dropped.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::blocking::Job;
use crate::core::errors::LoopError;
use crate::core::threads::{Remote, send};
use crate::core::{Core, Local};

/// Starts a job that nothing withdraws, and that the loop's end waits for.
pub(super) fn start<T: Send + 'static>(
    core: &Core,
    f: impl FnOnce() -> T + Send + 'static,
) -> Job<T> {
    let under_way = core.local::<Writes>().under_way.borrow().clone();
    Job::start_with(core, f, under_way).never_withdrawn()
}

pub fn set_shutdown_timeout(core: &Core, limit: Duration) {
    core.local::<Writes>().limit.set(limit);
}

/// Holds a failure until someone takes it. If nobody does, it goes to the loop's hook.
pub(super) struct Unreported {
    error: Option<io::Error>,
    remote: Arc<Remote>,
}

impl Unreported {
    pub fn new(core: &Core) -> Unreported {
        Unreported { error: None, remote: core.remote().clone() }
    }

    pub fn note(&mut self, result: io::Result<()>) {
        self.error = self.error.take().or(result.err());
    }

    pub fn take(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }
}

impl Drop for Unreported {
    fn drop(&mut self) {
        if let Some(error) = self.error.take() {
            send::error(&self.remote, LoopError::UnreportedIo { error });
        }
    }
}

/// Each write holds a clone of the sender, so the channel closes when the last has ended.
struct Writes {
    under_way: RefCell<Option<mpsc::Sender<()>>>,
    all_ended: mpsc::Receiver<()>,
    limit: Cell<Duration>,
}

impl Local for Writes {
    fn new(_: &Core) -> Self {
        let (under_way, all_ended) = mpsc::channel();
        Writes { under_way: Some(under_way).into(), all_ended, limit: Duration::MAX.into() }
    }

    fn release(&self, core: &Core) {
        self.under_way.take();
        let limit = self.limit.get();
        if self.all_ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            let cause = format!("a write was still under way {limit:?} after its loop was dropped");
            let error = io::Error::new(io::ErrorKind::TimedOut, cause);
            core.errors().report(LoopError::UnreportedIo { error });
        }
    }
}
