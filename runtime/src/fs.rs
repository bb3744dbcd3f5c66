//! Files, through the blocking pool.
//!
//! ```
//! use frameloop::fs;
//!
//! let path = std::env::temp_dir().join(format!("frameloop-fs-{}", std::process::id()));
//! frameloop::block_on(async {
//!     fs::write(&path, "hello").await?;
//!     assert_eq!(fs::read(&path).await?, b"hello");
//!     std::fs::remove_file(&path)
//! })?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Each operation starts at its first poll, and then runs to its end even if it is dropped. Until
//! then it keeps [`run`](crate::EventLoop::run) going and virtual time from jumping. Errors name
//! the path. For anything else in `std::fs`, use [`spawn_blocking`](crate::spawn_blocking).
//!
//! # Streaming a large file
//!
//! A bounded channel keeps the reader from running ahead of the loop:
//!
//! ```
//! use std::io::Read;
//!
//! # let path = std::env::current_exe()?;
//! # let length = path.metadata()?.len();
//! let total = frameloop::block_on(async {
//!     let (sender, chunks) = async_channel::bounded(4);
//!     let reader = frameloop::spawn_blocking(move || {
//!         let mut file = std::fs::File::open(path)?;
//!         loop {
//!             let mut chunk = Vec::new();
//!             let count = file.by_ref().take(256 * 1024).read_to_end(&mut chunk)?;
//!             if count == 0 || sender.send_blocking(chunk).is_err() {
//!                 return std::io::Result::Ok(());
//!             }
//!         }
//!     });
//!     let mut total = 0;
//!     while let Ok(chunk) = chunks.recv().await {
//!         total += chunk.len() as u64;
//!         frameloop::scheduler::yield_if_needed().await;
//!     }
//!     reader.await.map_err(std::io::Error::other)??;
//!     std::io::Result::Ok(total)
//! })?;
//! # assert_eq!(total, length);
//! # Ok::<(), std::io::Error>(())
//! ```

use std::cell::RefCell;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};

use crate::blocking::{start, unblock};
use crate::core::errors::{self, LoopError};
use crate::core::threads::{Remote, send};
use crate::core::{Core, Local, context};
use crate::ground::explain::explain;
use crate::io::Operation;

/// Reads a whole file.
#[doc(alias = "readFile")]
pub fn read(path: impl AsRef<Path>) -> Operation<'static, Vec<u8>> {
    on_pool("read", path.as_ref(), |path| fs::read(path))
}

/// Reads a whole file of UTF-8 text.
pub fn read_to_string(path: impl AsRef<Path>) -> Operation<'static, String> {
    on_pool("read", path.as_ref(), |path| fs::read_to_string(path))
}

/// Describes a file or directory, following symbolic links.
#[doc(alias = "stat")]
pub fn metadata(path: impl AsRef<Path>) -> Operation<'static, Metadata> {
    on_pool("examine", path.as_ref(), |path| fs::metadata(path))
}

/// Lists a directory, in no particular order.
#[doc(alias = "readdir")]
pub fn read_dir(path: impl AsRef<Path>) -> Operation<'static, Vec<DirEntry>> {
    on_pool("list", path.as_ref(), |path| fs::read_dir(path)?.collect())
}

/// Makes `contents` the whole of a file, which is created if need be.
///
/// If the future is dropped once the write has started, a failure goes to the error hook as
/// [`LoopError::UnreportedIo`]. Dropping the loop waits for writes that have started.
#[doc(alias = "writeFile")]
pub fn write(path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) -> Operation<'static, ()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.into());
    Operation::new(async move {
        let (remote, under_way) = context::with("fs::write", |core| {
            (core.remote().clone(), core.local::<Writes>().under_way.borrow().clone())
        });
        let write = move || {
            let error = fs::write(&path, contents)
                .err()
                .map(|error| explain("write", path.display(), error));
            WriteOutcome { error, remote }
        };
        let mut outcome = context::with("fs::write", |core| start(core, write, under_way)).await;
        outcome.error.take().map_or(Ok(()), Err)
    })
}

fn on_pool<T: Send + 'static>(
    verb: &'static str,
    path: &Path,
    operation: fn(&Path) -> io::Result<T>,
) -> Operation<'static, T> {
    let path = path.to_owned();
    Operation::new(unblock(move || {
        operation(&path).map_err(|error| explain(verb, path.display(), error))
    }))
}

/// Reports its error if it is dropped with the error still in it.
struct WriteOutcome {
    error: Option<io::Error>,
    remote: Arc<Remote>,
}

impl Drop for WriteOutcome {
    fn drop(&mut self) {
        let Some(error) = self.error.take() else { return };
        let text = error.to_string();
        if !send::command(&self.remote, |core| {
            core.errors().report(LoopError::UnreportedIo { error })
        }) {
            errors::print(&text);
        }
    }
}

/// Each write holds a clone of the sender, so the channel closes when the last has ended.
struct Writes {
    under_way: RefCell<Option<mpsc::Sender<()>>>,
    all_ended: mpsc::Receiver<()>,
}

impl Local for Writes {
    fn new(_: &Core) -> Self {
        let (under_way, all_ended) = mpsc::channel();
        Writes { under_way: RefCell::new(Some(under_way)), all_ended }
    }

    fn release(&self, _: &Core) {
        self.under_way.take();
        let _ = self.all_ended.recv();
    }
}
