//! The standard streams on Windows, which has no readiness for them. A thread reads ahead, and others
//! write behind.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read, Write};
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, ready};

use async_channel::{Receiver, Sender};
use futures_core::Stream;
use parking_lot::Mutex;

use crate::sched::coop;
use crate::sys::threads::{self, Thread};

const LARGEST_WRITE: usize = 64 * 1024;

/// The process has one reader, so that what it has read ahead outlives any `Stdin`.
static READ_AHEAD: Mutex<Option<ReadAhead>> = Mutex::new(None);

struct ReadAhead {
    /// The channel closes at the end of input or an error. A console may have more input, so a
    /// later read starts a new thread.
    pieces: Pin<Box<Receiver<io::Result<Vec<u8>>>>>,
    unread: VecDeque<u8>,
}

impl ReadAhead {
    fn start() -> io::Result<ReadAhead> {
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
        Ok(ReadAhead { pieces: Box::pin(pieces), unread: VecDeque::new() })
    }
}

pub struct Reader;

pub fn reader() -> io::Result<Reader> {
    Ok(Reader)
}

impl Reader {
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(coop::poll_ready(cx, || ()));
        let mut slot = READ_AHEAD.lock();
        let reader = match &mut *slot {
            Some(reader) => reader,
            None => slot.insert(ReadAhead::start()?),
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

type Request = (Vec<u8>, Sender<io::Result<()>>);

pub struct Writer {
    /// This is `None` only during `drop`.
    thread: Option<(mpsc::Sender<Request>, Thread)>,
    /// The result of the one write that may be in progress.
    pending: Option<Pin<Box<Receiver<io::Result<()>>>>>,
}

pub fn writer(mut stream: impl Write + Send + 'static) -> io::Result<Writer> {
    let (sender, requests) = mpsc::channel::<Request>();
    let thread = threads::spawn("frameloop-output", move || {
        for (bytes, reply) in requests {
            // The writer may have been dropped.
            let _ = reply.try_send(stream.write_all(&bytes).and_then(|()| stream.flush()));
        }
    })?;
    Ok(Writer { thread: Some((sender, thread)), pending: None })
}

impl Writer {
    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_flush(cx))?;
        let bytes = &bytes[..bytes.len().min(LARGEST_WRITE)];
        let (reply, pending) = async_channel::bounded(1);
        let (requests, _) = self.thread.as_ref().expect("the thread is there until the end");
        requests.send((bytes.to_vec(), reply)).map_err(io::Error::other)?;
        self.pending = Some(Box::pin(pending));
        Poll::Ready(Ok(bytes.len()))
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(pending) = &mut self.pending else { return coop::poll_no_op(cx, Ok(())) };
        let result = ready!(pending.as_mut().poll_next(cx));
        self.pending = None;
        Poll::Ready(result.ok_or_else(|| io::Error::other("the thread that writes has panicked"))?)
    }
}

impl Drop for Writer {
    /// Waits for a write that was not flushed, which the end of the process would otherwise cut off.
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.thread.take() {
            drop(requests);
            thread.join();
        }
    }
}
