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
//! from jumping. Errors name the path.
//!
//! To stream a file, use [`File`]. For anything else in `std::fs`, use
//! [`spawn_blocking`](crate::spawn_blocking).

mod file;
mod open_file;
mod pace;
mod read_buffer;
pub(crate) mod writes;

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::Path;

pub use file::File;
use writes::Unreported;

use crate::blocking::unblock;
use crate::core::context;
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
/// [`LoopError::UnreportedIo`](crate::LoopError::UnreportedIo). Dropping the loop waits for writes
/// that have started, up to its [time limit](crate::Builder::shutdown_timeout).
#[doc(alias = "writeFile")]
pub fn write(path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) -> Operation<'static, ()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.into());
    Operation::new(async move {
        let job = context::with("fs::write", |core| {
            let mut failure = Unreported::new(core);
            writes::start(core, move || {
                let written = fs::write(&path, contents);
                failure.note(written.map_err(|error| explain("write", path.display(), error)));
                failure
            })
        });
        job.await.take()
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
