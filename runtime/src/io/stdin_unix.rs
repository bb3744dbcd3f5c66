//! Standard input on Unix. It is read without blocking, but its descriptor stays in blocking mode,
//! since other programs share that flag.

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures_io::AsyncRead;
use rustix::event::PollFlags;
use rustix::fs::FileType;
use rustix::net::RecvFlags;

use super::descriptor::check_ready;
use crate::reactor::{Direction, Source};
use crate::sys::descriptor;

/// A file is read on the loop's thread, so one read must stay brief.
const LARGEST_READ: usize = 64 * 1024;

/// Standard input, whether it is a terminal, a pipe or a file.
///
/// # Errors
///
/// If the process has no descriptor to spare.
pub fn stdin() -> io::Result<Stdin> {
    // The descriptor is duplicated, since a loop can register each number only once.
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    Ok(Stdin { reader: Reader::of(input.as_fd())?, source: Source::new(input) })
}

/// An unbuffered reader of standard input. See [`stdin()`].
///
/// Reading is cancel safe: nothing is taken until it is returned, so a read that is dropped leaves
/// the next key for whoever reads next. No thread is left to hold up exit, and the descriptor stays
/// blocking, so standard output does too. It does not see what `std::io::stdin` has buffered.
///
/// Another process may read the same input, and take what woke the loop. So a terminal or pipe is opened
/// a second time as non-blocking, and a socket is read with `MSG_DONTWAIT`. Except for the controlling
/// terminal, opening it again needs Linux, `/proc` and permission. Without those, a read that loses the
/// race blocks until more input comes.
pub struct Stdin {
    /// The original descriptor is watched, since a FIFO that is reopened after its writer left
    /// never reports its end.
    source: Source<OwnedFd>,
    reader: Reader,
}

/// How to read input that was ready a moment ago, and that another process may have taken since.
enum Reader {
    /// A terminal or pipe, opened again as non-blocking.
    Reopened(File),
    Socket,
    /// A file or device, or what could not be opened again.
    Direct,
}

impl Reader {
    fn of(input: BorrowedFd<'_>) -> io::Result<Reader> {
        Ok(match descriptor::file_type(input)? {
            FileType::Socket => Reader::Socket,
            _ => descriptor::reopen(input, File::options().read(true))?
                .map_or(Reader::Direct, Reader::Reopened),
        })
    }

    fn read(&self, input: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<usize> {
        // Checking first also keeps a background job from being stopped while there is no input.
        let has_input = check_ready(input, PollFlags::IN)?.contains(PollFlags::IN);
        let result = match self {
            Reader::Reopened(file) => rustix::io::read(file, buffer),
            Reader::Socket => rustix::net::recv(input, buffer, RecvFlags::DONTWAIT).map(|r| r.0),
            Reader::Direct => rustix::io::read(input, buffer),
        };
        match result {
            // Another process is reading the terminal. No event reports what it leaves, so the read
            // is retried.
            Err(rustix::io::Errno::AGAIN) if has_input => Err(ErrorKind::Interrupted.into()),
            result => Ok(result?),
        }
    }
}

impl AsyncRead for Stdin {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let limit = buffer.len().min(LARGEST_READ);
        let read = |input: &OwnedFd| self.reader.read(input.as_fd(), &mut buffer[..limit]);
        self.source.poll_io_eagerly(cx, Direction::Read, read)
    }
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdin").finish_non_exhaustive()
    }
}
