//! Standard input on Windows, which has no readiness for it: a pool thread reads ahead.

use std::io;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};

use blocking::Unblock;
use futures_io::AsyncRead;
use parking_lot::Mutex;

/// One for the process, so that what it has read ahead outlives any one reader.
static READER: LazyLock<Mutex<Unblock<io::Stdin>>> =
    LazyLock::new(|| Mutex::new(Unblock::with_capacity(64 * 1024, io::stdin())));

/// Standard input, whether it is a console, a pipe or a file.
///
/// # Errors
///
/// Never on Windows.
pub fn stdin() -> io::Result<Stdin> {
    Ok(Stdin(()))
}

/// A reader of standard input, for one task at a time. See [`stdin()`].
///
/// Reading is cancel safe: what a dropped read would have got goes to the next `Stdin` read.
#[derive(Debug)]
pub struct Stdin(());

impl AsyncRead for Stdin {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *READER.lock()).poll_read(cx, buffer)
    }
}
