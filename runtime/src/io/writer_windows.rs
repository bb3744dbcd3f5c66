//! Writing a standard stream on Windows, which has no readiness for it: a thread writes behind.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, ready};

use async_channel::{Receiver, Sender};
use futures_core::Stream;

use crate::sys::threads::{self, Thread};

const LARGEST_WRITE: usize = 64 * 1024;

type Request = (Vec<u8>, Sender<io::Result<()>>);

pub struct Writer {
    /// This is `None` only during `drop`.
    thread: Option<(mpsc::Sender<Request>, Thread)>,
    /// The result of the one write that may be in progress.
    pending: Option<Pin<Box<Receiver<io::Result<()>>>>>,
}

impl Writer {
    pub fn new(mut stream: impl Write + Send + 'static) -> io::Result<Writer> {
        let (sender, requests) = mpsc::channel::<Request>();
        let thread = threads::spawn("frameloop-output", move || {
            for (bytes, reply) in requests {
                // The writer may have been dropped.
                let _ = reply.try_send(stream.write_all(&bytes).and_then(|()| stream.flush()));
            }
        })?;
        Ok(Writer { thread: Some((sender, thread)), pending: None })
    }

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
        let Some(pending) = &mut self.pending else { return Poll::Ready(Ok(())) };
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
