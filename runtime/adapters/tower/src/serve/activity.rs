//! Telling a client that has stalled from one that waits for the server.
//!
//! Requests only leave marks here, and one timer for the connection looks at them now and then. A
//! timer for each wait would cost every request several.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use frameloop::time;
use http_body::{Body, Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const CHECKS_PER_TIMEOUT: u32 = 4;

/// What a request is waiting for.
#[derive(Clone, Copy)]
pub enum Wait {
    Handler,
    RequestBody,
    ResponseBody,
}

#[derive(Default)]
pub struct Activity {
    /// How many waits of each kind are under way.
    waits: [AtomicUsize; 3],
    has_progressed: AtomicBool,
}

impl Activity {
    pub fn begin(self: &Arc<Self>, wait: Wait) -> Waiting {
        self.waits[wait as usize].fetch_add(1, Relaxed);
        Waiting(self.clone(), wait)
    }

    /// Ends once the server has had nothing to do but wait for the client, for all of `timeout`.
    pub async fn stalled(&self, timeout: Duration) {
        let mut quiet_checks = 0;
        while quiet_checks < CHECKS_PER_TIMEOUT {
            time::sleep(timeout / CHECKS_PER_TIMEOUT).await;
            let count = |wait: Wait| self.waits[wait as usize].load(Relaxed);
            // A handler or a response that reads the request waits only for the client.
            let is_working =
                count(Wait::Handler) + count(Wait::ResponseBody) > count(Wait::RequestBody);
            let is_quiet = !self.has_progressed.swap(false, Relaxed) && !is_working;
            quiet_checks = if is_quiet { quiet_checks + 1 } else { 0 };
        }
    }

    fn note_progress(&self) {
        self.has_progressed.store(true, Relaxed);
    }
}

/// A wait that is under way. Its end counts as progress.
pub struct Waiting(Arc<Activity>, Wait);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.note_progress();
        self.0.waits[self.1 as usize].fetch_sub(1, Relaxed);
    }
}

/// A body that reports when it is waited for.
pub struct Watched<B> {
    body: B,
    activity: Arc<Activity>,
    wait: Wait,
    waiting: Option<Waiting>,
}

impl<B> Watched<B> {
    pub fn new(body: B, activity: Arc<Activity>, wait: Wait) -> Self {
        Watched { body, activity, wait, waiting: None }
    }
}

impl<B: Body + Unpin> Body for Watched<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.get_mut();
        let polled = Pin::new(&mut this.body).poll_frame(cx);
        if polled.is_ready() {
            this.waiting = None;
        } else if this.waiting.is_none() {
            this.waiting = Some(this.activity.begin(this.wait));
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A stream whose writes count as progress. Its reads do not, or a head could trickle in for ever.
pub struct WatchedIo<I> {
    io: I,
    activity: Arc<Activity>,
}

impl<I> WatchedIo<I> {
    pub fn new(io: I, activity: Arc<Activity>) -> Self {
        WatchedIo { io, activity }
    }

    fn note(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.activity.note_progress();
        }
        written
    }
}

impl<I: AsyncRead + Unpin> AsyncRead for WatchedIo<I> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl<I: AsyncWrite + Unpin> AsyncWrite for WatchedIo<I> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.io).poll_write(cx, buffer);
        self.note(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.io).poll_write_vectored(cx, buffers);
        self.note(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
