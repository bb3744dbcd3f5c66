//! Standard output and standard error.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io, process};

use futures_io::AsyncWrite;

use super::standard::{self, Writer};

/// What a shell reports for a program that `SIGPIPE` has ended.
const BROKEN_PIPE_STATUS: i32 = 141;

/// Standard output, whether it is a terminal, a pipe or a file. See [`Output`].
///
/// # Errors
///
/// If the process has no descriptor to spare, or on Windows no thread.
pub fn stdout() -> io::Result<Output> {
    standard::writer(io::stdout()).map(Output::new)
}

/// Standard error, like [`stdout()`].
///
/// # Errors
///
/// As for `stdout`.
pub fn stderr() -> io::Result<Output> {
    standard::writer(io::stderr()).map(Output::new)
}

/// An unbuffered writer of standard output or error, which waits for a slow reader while other tasks
/// go on. Writing is cancel safe. Flush it at the end, and before writing in another way.
///
/// Once the reader has gone, as `head` does, a write ends the process without a message, by
/// `process::exit(141)`. A program with work to finish can [have the error](Self::fail_on_broken_pipe).
///
/// On Unix a terminal or pipe is opened a second time as non-blocking. Where it cannot be, and for a
/// socket, 512 bytes are written whenever the stream is ready, which can block if another process fills
/// it first. A file is written on the loop's thread, 64 KiB at a time. On Windows a thread writes, and
/// dropping the writer without a flush waits for it.
#[doc(alias = "Stdout", alias = "Stderr")]
pub struct Output {
    writer: Writer,
    exits_on_broken_pipe: bool,
}

impl Output {
    fn new(writer: Writer) -> Output {
        Output { writer, exits_on_broken_pipe: true }
    }

    /// Makes writes fail with `BrokenPipe` once the reader has gone, and leaves the process running.
    #[must_use]
    pub fn fail_on_broken_pipe(self) -> Output {
        Output { exits_on_broken_pipe: false, ..self }
    }

    fn exit_if_broken(&self, error: io::Error) -> io::Error {
        if self.exits_on_broken_pipe && error.kind() == io::ErrorKind::BrokenPipe {
            process::exit(BROKEN_PIPE_STATUS);
        }
        error
    }
}

impl AsyncWrite for Output {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writer.poll_write(cx, bytes).map_err(|error| self.exit_if_broken(error))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flush(cx).map_err(|error| self.exit_if_broken(error))
    }

    /// Only flushes, since the stream belongs to the whole process.
    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").finish_non_exhaustive()
    }
}
