//! Standard input.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures_io::AsyncRead;

use super::standard;

/// Standard input, whether it is a terminal, a pipe or a file.
///
/// # Errors
///
/// On Unix, if the process has no descriptor to spare.
pub fn stdin() -> io::Result<Stdin> {
    standard::reader().map(Stdin)
}

/// A reader of standard input. See [`stdin()`]. Reading is cancel safe.
///
/// On Unix nothing is taken until it is returned, so a read that is dropped leaves the next key for
/// whoever reads next. No thread is left to hold up exit, and the descriptor stays blocking, so
/// standard output does too. It does not see what `std::io::stdin` has buffered.
///
/// Another process may read the same input, and take what woke the loop. So a terminal or pipe is opened
/// a second time as non-blocking, and a socket is read with `MSG_DONTWAIT`. Except for the controlling
/// terminal, opening it again needs Linux, `/proc` and permission. Without those, a read that loses the
/// race blocks until more input comes.
///
/// On Windows a thread reads ahead, for one task at a time. What a dropped read would have got goes to
/// the next read of any `Stdin`.
pub struct Stdin(standard::Reader);

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdin").finish_non_exhaustive()
    }
}
