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
//! Each operation starts at its first poll, at the priority of the code that polls it, and then runs
//! to its end even if it is dropped. Only one that changes nothing, and is still waiting for a
//! thread, is withdrawn. Until it ends it keeps [`run`](crate::EventLoop::run) going and virtual time
//! from jumping. Errors name the path. All of this works in [offloaded](crate::offload) code too.
//!
//! An operation sees every write that was accepted before it started, through any [`File`] of the
//! process, and every unfinished [`write()`] or [`File::create`] of the same path.
//!
//! To stream a file, use [`File`]. For anything else in `std::fs`, use
//! [`spawn_blocking`](crate::spawn_blocking).

mod backlog;
mod file;
mod open_file;
mod order;
mod owner;
mod pace;
mod reader;
#[cfg_attr(unix, path = "system_unix.rs")]
#[cfg_attr(windows, path = "system_windows.rs")]
mod system;
mod writer;

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

pub(crate) use backlog::report_failures;
pub use file::File;
use order::{Order, Queue};

use crate::blocking::{Job, JobKind};
use crate::core::errors::Unreported;
use crate::core::{Core, context};
use crate::io::Operation;
use crate::remote::OffLoop;
use crate::task::LoopId;
use crate::util::explain::explain;

/// Reads a whole file.
#[doc(alias = "readFile")]
pub fn read(path: impl AsRef<Path>) -> Operation<'static, Vec<u8>> {
    read_path("read", path.as_ref(), |path| fs::read(path))
}

/// Reads a whole file of UTF-8 text.
pub fn read_to_string(path: impl AsRef<Path>) -> Operation<'static, String> {
    read_path("read", path.as_ref(), |path| fs::read_to_string(path))
}

/// Describes a file or directory, following symbolic links.
#[doc(alias = "stat")]
pub fn metadata(path: impl AsRef<Path>) -> Operation<'static, Metadata> {
    read_path("examine", path.as_ref(), |path| fs::metadata(path))
}

/// Lists a directory, in no particular order.
#[doc(alias = "readdir")]
pub fn read_dir(path: impl AsRef<Path>) -> Operation<'static, Vec<DirEntry>> {
    read_path("list", path.as_ref(), |path| {
        order::catch_up_in(path, order::next_number());
        fs::read_dir(path)?.collect()
    })
}

/// Makes `contents` the whole of a file, which is created if need be.
///
/// If the future is dropped once the write has started, a failure goes to the error hook as
/// [`LoopError::UnreportedIo`](crate::LoopError::UnreportedIo). Dropping the loop waits for writes
/// that have started, up to its [time limit](crate::Builder::shutdown_timeout).
#[doc(alias = "writeFile")]
pub fn write(path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) -> Operation<'static, ()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.into());
    Operation::new(async move {
        let unreported = unreported();
        let written = change_path(path, move |path, _| {
            fs::write(path, contents)
                .map_err(|error| unreported(explain("write", path.display(), error)))
        });
        written.await.map_err(Unreported::take)
    })
}

/// Calls `operation` on the pool, after the changes to `path` that have started by the first poll.
fn read_path<T: Send + 'static>(
    verb: &'static str,
    path: &Path,
    operation: fn(&Path) -> io::Result<T>,
) -> Operation<'static, T> {
    let path = path.to_owned();
    Operation::new(async move {
        let number = order::next_number();
        let read = move || {
            if let Some(order) = Order::at(&path) {
                order.catch_up(number);
            }
            operation(&path).map_err(|error| explain(verb, path.display(), error))
        };
        Job::start(JobKind::Read, read).await
    })
}

/// Like `read_path`, for an `operation` that changes the file, so that later ones wait for it. Its
/// second argument says whether the path names a pipe or a device.
async fn change_path<T: Send + 'static>(
    path: PathBuf,
    operation: impl FnOnce(&Path, bool) -> T + Send + 'static,
) -> T {
    let queue = Queue::of_path(&path);
    let changed = change(&queue, move |number| {
        let Some(order) = Order::at(&path) else { return operation(&path, true) };
        order.catch_up(number);
        let output = operation(&path, false);
        // The file may also be open under another name.
        order.file.invalidate();
        output
    });
    queue.invalidate();
    changed.await
}

/// Queues `work` at once, and starts a job that ensures it is done. Any thread may do the work.
fn change<T: Send + 'static, F: FnOnce(u64) -> T + Send + 'static>(
    queue: &Arc<Queue>,
    work: F,
) -> Job<T> {
    // Outside a loop no job can start, so the panic must come before the change is queued.
    current_loop();
    let (queue, (sender, output)) = (queue.clone(), mpsc::sync_channel(1));
    let change = queue.push(move |number| drop(sender.send(work(number))));
    Job::start(JobKind::Write, move || {
        queue.run(&change);
        output.recv().expect("a change that has been made has an output")
    })
}

/// Makes a wrapper for errors, which sends them to this loop's hook unless a caller takes them.
fn unreported() -> impl FnOnce(io::Error) -> Unreported<io::Error> + Send {
    let owner = current_loop();
    move |error| Unreported::new(owner, error)
}

/// The loop that the running code is in, or was offloaded by. It panics if there is none.
fn current_loop() -> LoopId {
    context::try_with(|core| core.map(Core::id))
        .unwrap_or_else(|| OffLoop::expect("a file operation").remote.id())
}
