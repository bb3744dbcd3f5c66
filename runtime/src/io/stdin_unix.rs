//! Standard input on Unix: left blocking, and read only when the system says that will not block.

use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures_io::AsyncRead;
use rustix::event::PollFlags;

use super::descriptor::check_ready;
use crate::core::context;
use crate::core::reactor::Direction;
use crate::core::source::Source;

/// A file is read on the loop's thread, so one read must stay brief.
const LARGEST_READ: usize = 64 * 1024;

/// Standard input, whether it is a terminal, a pipe or a file.
///
/// # Errors
///
/// If the process has no descriptor to spare.
pub fn stdin() -> io::Result<Stdin> {
    // A duplicate, since a loop can register each descriptor number only once.
    Ok(Stdin(Source::new(io::stdin().as_fd().try_clone_to_owned()?)))
}

/// An unbuffered reader of standard input. See [`stdin()`].
///
/// Reading is cancel safe: nothing is taken until it is returned, so a read that is dropped leaves
/// the next key for whoever reads next. No thread is left to hold up exit, and the descriptor stays
/// blocking, so standard output does too. It does not see what `std::io::stdin` has buffered.
pub struct Stdin(Source<OwnedFd>);

impl AsyncRead for Stdin {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let limit = buffer.len().min(LARGEST_READ);
        let mut read = |fd: &OwnedFd| -> io::Result<usize> {
            check_ready(fd.as_fd(), PollFlags::IN)?;
            Ok(rustix::io::read(fd, &mut buffer[..limit])?)
        };
        // Files and `/dev/null` are always ready, and so never reach epoll, which refuses them.
        ready!(
            context::try_with(|core| core.map_or(Poll::Ready(()), |core| core.poll_proceed(cx)))
        );
        loop {
            return match read(self.0.get_ref()) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.0.poll_io(cx, Direction::Read, read)
                }
                result => Poll::Ready(result),
            };
        }
    }
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdin").finish_non_exhaustive()
    }
}
