//! The stream that hyper is given for a connection.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Activity;
use super::loops::Occupancy;

/// Copying this much costs less than the system's handling of several buffers.
const LONGEST_GATHERED: usize = 1024;

const MOST_READ_AHEAD: usize = 256 * 1024;
const READ_AHEAD_STEP: usize = 16 * 1024;

/// A stream whose writes count as progress. Its reads do not, or a head could trickle in for ever.
pub struct Transport<I> {
    io: I,
    activity: Arc<Activity>,
    /// What has been read before hyper asked for it.
    ahead: VecDeque<u8>,
    /// This goes along into an upgraded connection, which still adds to its loop's load.
    _occupancy: Occupancy,
}

impl<I> Transport<I> {
    pub fn new(io: I, activity: Arc<Activity>, occupancy: Occupancy) -> Self {
        Transport { io, activity, ahead: VecDeque::new(), _occupancy: occupancy }
    }

    fn note(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.activity.note_progress();
        }
        written
    }
}

impl<I: AsyncRead + Unpin> Transport<I> {
    /// Fails if the client has left. The end of its stream lies behind the body that it has sent.
    #[cold]
    fn read_ahead(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while self.ahead.len() < MOST_READ_AHEAD {
            let mut space = [MaybeUninit::uninit(); READ_AHEAD_STEP];
            let room = READ_AHEAD_STEP.min(MOST_READ_AHEAD - self.ahead.len());
            let mut buffer = ReadBuf::uninit(&mut space[..room]);
            if Pin::new(&mut self.io).poll_read(cx, &mut buffer)?.is_pending() {
                break;
            }
            if buffer.filled().is_empty() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            self.ahead.extend(buffer.filled());
            // hyper may be waiting for these very bytes.
            cx.waker().wake_by_ref();
        }
        Ok(())
    }
}

impl<I: AsyncRead + Unpin> AsyncRead for Transport<I> {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            return Pin::new(&mut self.io).poll_read(cx, buffer);
        }
        let count = self.ahead.read(buffer.initialize_unfilled())?;
        buffer.advance(count);
        if self.ahead.is_empty() {
            self.ahead.shrink_to_fit();
        }
        Poll::Ready(Ok(()))
    }
}

impl<I: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Transport<I> {
    #[inline]
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.io).poll_write(cx, buffer);
        self.note(written)
    }

    #[inline]
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if buffers.iter().map(|buffer| buffer.len()).sum::<usize>() <= LONGEST_GATHERED {
            let mut space = [MaybeUninit::uninit(); LONGEST_GATHERED];
            let mut gathered = ReadBuf::uninit(&mut space);
            for buffer in buffers {
                gathered.put_slice(buffer);
            }
            return self.poll_write(cx, gathered.filled());
        }
        let written = Pin::new(&mut self.io).poll_write_vectored(cx, buffers);
        self.note(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    /// hyper flushes each time that it is polled, even while it reads nothing.
    #[inline]
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.io).poll_flush(cx))?;
        Poll::Ready(if self.activity.has_unread_body() { self.read_ahead(cx) } else { Ok(()) })
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
