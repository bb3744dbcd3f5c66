//! A stream's two directions, for two tasks to use at once.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::{fmt, io};

/// The reading half of a stream. The stream is closed when both halves are dropped.
#[derive(Debug)]
pub struct ReadHalf<S>(Arc<S>);

/// The writing half of a stream. Closing or dropping it tells the peer that no more will come.
pub struct WriteHalf<S> {
    stream: Arc<S>,
    end_writes: fn(&S) -> io::Result<()>,
}

impl<S> Drop for WriteHalf<S> {
    fn drop(&mut self) {
        // This fails only if the connection has ended already.
        let _ = (self.end_writes)(&self.stream);
    }
}

impl<S: fmt::Debug> fmt::Debug for WriteHalf<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WriteHalf").field(&self.stream).finish()
    }
}

pub(crate) fn split<S>(
    stream: S,
    end_writes: fn(&S) -> io::Result<()>,
) -> (ReadHalf<S>, WriteHalf<S>) {
    let stream = Arc::new(stream);
    (ReadHalf(stream.clone()), WriteHalf { stream, end_writes })
}

impl<S> ReadHalf<S> {
    /// The whole stream, for its addresses and options.
    pub fn get_ref(&self) -> &S {
        &self.0
    }
}

impl<S> WriteHalf<S> {
    /// The whole stream, for its addresses and options.
    pub fn get_ref(&self) -> &S {
        &self.stream
    }
}

/// The buffers to offer the system in one call, unless all are empty. It takes only `IOV_MAX`, and
/// would report 0 if all of those were empty.
pub(crate) fn offered(buffers: &[impl Deref<Target = [u8]>]) -> Option<Range<usize>> {
    const IOV_MAX: usize = 1024;
    let first = buffers.iter().position(|buffer| !buffer.is_empty())?;
    Some(first..buffers.len().min(first + IOV_MAX))
}

/// Implements the futures-io traits for a stream, a reference to it and its halves, from the
/// stream's own `try_read`, `try_write` and `end_writes`.
macro_rules! stream_traits {
    ([$($generics:tt)*] $stream:ty) => {
        $crate::io::stream_traits!(read [$($generics)*] $stream, this => &*this);
        $crate::io::stream_traits!(read [$($generics)*] &$stream, this => *this);
        $crate::io::stream_traits!(read [$($generics)*] $crate::io::ReadHalf<$stream>, this => this.get_ref());
        $crate::io::stream_traits!(write [$($generics)*] $stream, this => &*this);
        $crate::io::stream_traits!(write [$($generics)*] &$stream, this => *this);
        $crate::io::stream_traits!(write [$($generics)*] $crate::io::WriteHalf<$stream>, this => this.get_ref());
    };

    (read [$($generics:tt)*] $type:ty, $this:ident => $stream:expr) => {
        impl<$($generics)*> futures_io::AsyncRead for $type {
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffer: &mut [u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.poll_read_vectored(cx, &mut [std::io::IoSliceMut::new(buffer)])
            }

            fn poll_read_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffers: &mut [std::io::IoSliceMut<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let Some(offered) = $crate::io::offered(buffers) else {
                    return $crate::sched::coop::poll_no_op(cx, Ok(0));
                };
                let $this = self;
                $stream.try_read(cx, &mut buffers[offered])
            }
        }
    };

    (write [$($generics:tt)*] $type:ty, $this:ident => $stream:expr) => {
        impl<$($generics)*> futures_io::AsyncWrite for $type {
            fn poll_write(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffer: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.poll_write_vectored(cx, &[std::io::IoSlice::new(buffer)])
            }

            fn poll_write_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffers: &[std::io::IoSlice<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let offered = $crate::io::offered(buffers).unwrap_or(0..buffers.len().min(1));
                let $this = self;
                $stream.try_write(cx, &buffers[offered])
            }

            fn poll_flush(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                $crate::sched::coop::poll_no_op(cx, Ok(()))
            }

            fn poll_close(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                let $this = self;
                $crate::sched::coop::poll_ready(cx, || $stream.end_writes())
            }
        }
    };
}

pub(crate) use stream_traits;
