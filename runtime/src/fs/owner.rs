//! Who keeps a descriptor open. A `File` and its awaited operations do, and a job that reads does not,
//! so that dropping the file closes it.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;

use super::open_file::OpenFile;
use super::order::{self, Order};

/// How long dropping a file waits for a call that a pool thread is still making on the descriptor.
const DROP_TIMEOUT: Duration = Duration::from_millis(50);

/// Keeps a descriptor open for a `File`, or for an operation that someone still awaits.
#[derive(Clone)]
pub struct Owner {
    pub open: Arc<OpenFile>,
    /// This is dropped after `open`, so that no further call can start while it waits.
    calls: Arc<Calls>,
}

/// Each job holds this lock for reading while it has the descriptor.
struct Calls(Arc<RwLock<()>>);

impl Drop for Calls {
    fn drop(&mut self) {
        drop(self.0.try_write_for(DROP_TIMEOUT));
    }
}

impl Owner {
    pub fn new(open: OpenFile) -> Owner {
        Owner { open: Arc::new(open), calls: Arc::new(Calls(Arc::default())) }
    }

    /// Access for a job, which follows the changes that have started so far.
    pub fn access(&self) -> Access {
        Access {
            open: Arc::downgrade(&self.open),
            calls: self.calls.0.clone(),
            order: self.open.order.clone(),
            number: order::next_number(),
        }
    }

    /// Blocks until no job has the descriptor, and gives up this claim on it. A stream's read may
    /// be one that nothing can interrupt, so that is not waited for.
    pub fn finish(self) -> Arc<OpenFile> {
        if !self.open.is_stream {
            self.open.order.catch_up(order::next_number());
            drop(self.calls.0.write());
        }
        self.open
    }
}

/// A job's weak reference to the descriptor, which does not keep it open.
pub struct Access {
    open: Weak<OpenFile>,
    calls: Arc<RwLock<()>>,
    order: Order,
    number: u64,
}

impl Access {
    /// Blocks until the changes that started before this access have been made.
    pub fn catch_up(&self) {
        self.order.catch_up(self.number);
    }

    /// Calls `f` with the file. It fails only if the file is closed, and then nobody is waiting.
    pub fn with<T>(&self, f: impl FnOnce(&OpenFile) -> io::Result<T>) -> io::Result<T> {
        let _call = self.calls.read();
        let open = self.open.upgrade().ok_or_else(closed)?;
        f(&open)
    }
}

pub fn closed() -> io::Error {
    io::Error::other("the file has been closed")
}
