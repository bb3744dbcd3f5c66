//! Writing a standard stream on Unix. It stays blocking, since other programs share that flag.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll};

use rustix::event::PollFlags;
use rustix::fs::FileType;

use super::descriptor::check_ready;
use crate::reactor::{Direction, Source};
use crate::sys::descriptor;

/// A file is written on the loop's thread, so one write must stay brief.
const LARGEST_WRITE: usize = 64 * 1024;
/// POSIX's least `PIPE_BUF`. A pipe that is ready has room for this much on every system.
const LARGEST_BLOCKING_WRITE: usize = 512;

pub struct Writer {
    source: Source<OwnedFd>,
    target: Target,
}

/// How to write without blocking.
enum Target {
    /// A terminal or pipe, opened again as non-blocking.
    Reopened(File),
    /// A file is always ready.
    File,
    /// A socket, a device or what could not be opened again. It gets one small write each time that
    /// it is ready.
    Blocking,
}

impl Writer {
    pub fn new(stream: impl AsFd) -> io::Result<Writer> {
        // The descriptor is duplicated, since a loop can register each number only once.
        let output = stream.as_fd().try_clone_to_owned()?;
        let target = match descriptor::file_type(output.as_fd())? {
            FileType::RegularFile => Target::File,
            _ => descriptor::reopen(output.as_fd(), File::options().write(true))?
                .map_or(Target::Blocking, Target::Reopened),
        };
        Ok(Writer { source: Source::new(output), target })
    }

    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = |output: &OwnedFd| self.target.write(output.as_fd(), bytes);
        self.source.poll_io_eagerly(cx, Direction::Write, write)
    }

    pub fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Target {
    fn write(&self, output: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
        let (output, limit) = match self {
            Target::Reopened(file) => (file.as_fd(), LARGEST_WRITE),
            Target::File => (output, LARGEST_WRITE),
            Target::Blocking => {
                check_ready(output, PollFlags::OUT)?;
                (output, LARGEST_BLOCKING_WRITE)
            }
        };
        Ok(rustix::io::write(output, &bytes[..bytes.len().min(limit)])?)
    }
}
