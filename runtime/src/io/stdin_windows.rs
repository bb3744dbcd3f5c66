//! Standard input on Windows, which has no readiness for it: a thread reads ahead.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_channel::Receiver;
use futures_core::Stream;
use futures_io::AsyncRead;
use parking_lot::Mutex;

use crate::sys::threads;

/// The process has one reader, so that what it has read ahead outlives any `Stdin`.
static READER: Mutex<Option<Reader>> = Mutex::new(None);

struct Reader {
    /// The channel closes at the end of input or an error. A console may have more input, so a
    /// later read starts a new thread.
    pieces: Pin<Box<Receiver<io::Result<Vec<u8>>>>>,
    unread: VecDeque<u8>,
}

impl Reader {
    fn start() -> io::Result<Reader> {
        let (sender, pieces) = async_channel::bounded(1);
        threads::spawn("frameloop-stdin", move || {
            loop {
                let mut input = io::stdin().lock();
                let piece = input.fill_buf().map(<[u8]>::to_vec);
                let count = piece.as_ref().map_or(0, Vec::len);
                input.consume(count);
                drop(input);
                if sender.send_blocking(piece).is_err() || count == 0 {
                    return;
                }
            }
        })?;
        Ok(Reader { pieces: Box::pin(pieces), unread: VecDeque::new() })
    }
}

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
        let mut slot = READER.lock();
        let reader = match &mut *slot {
            Some(reader) => reader,
            None => slot.insert(Reader::start()?),
        };
        if reader.unread.is_empty() {
            match ready!(reader.pieces.as_mut().poll_next(cx)) {
                Some(Ok(piece)) if !piece.is_empty() => reader.unread = piece.into(),
                last => {
                    *slot = None;
                    return Poll::Ready(last.transpose().map(|_| 0));
                }
            }
        }
        Poll::Ready(reader.unread.read(buffer))
    }
}
