//! hyper 1.x on this runtime: HTTP/1 and HTTP/2, client and server. Needs the `hyper` feature.
//!
//! ```no_run
//! use std::convert::Infallible;
//!
//! use frameloop::hyper::{Io, Timer};
//! use frameloop::net::TcpListener;
//! use hyper::server::conn::http1;
//! use hyper::service::service_fn;
//!
//! async fn serve() -> std::io::Result<()> {
//!     let listener = TcpListener::bind("127.0.0.1:8080")?;
//!     loop {
//!         let (stream, _) = listener.accept().await?;
//!         let hello = service_fn(|_| async {
//!             Ok::<_, Infallible>(hyper::Response::new(String::from("hello\n")))
//!         });
//!         let mut http = http1::Builder::new();
//!         frameloop::spawn(http.timer(Timer::new()).serve_connection(Io::new(stream), hello));
//!     }
//! }
//! ```

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_io::{AsyncRead, AsyncWrite};
use hyper::rt::{self, ReadBuf, ReadBufCursor};

use crate::net::TcpStream;
use crate::time::{self, Instant};
use crate::{Priority, spawn_at};

const LARGEST_READ: usize = 64 * 1024;

thread_local! {
    /// Streams read into this, since hyper's buffer would have to be zeroed before each try. That costs
    /// more than copying what came.
    static READ_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Gives a `futures-io` stream hyper's I/O traits, and the other way round.
///
/// Wrap a socket or a TLS stream to hand it to hyper. Wrap hyper's `Upgraded` to read and write it.
///
/// hyper is offered vectored writes on this crate's own sockets. For any other stream it gathers
/// what it writes into one buffer.
#[derive(Debug)]
pub struct Io<T>(T);

impl<T> Io<T> {
    /// Wraps `stream`.
    pub fn new(stream: T) -> Io<T> {
        Io(stream)
    }

    /// The stream.
    pub fn get_ref(&self) -> &T {
        &self.0
    }

    /// Unwraps the stream.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T: Unpin> Io<T> {
    fn stream(self: Pin<&mut Self>) -> Pin<&mut T> {
        Pin::new(&mut self.get_mut().0)
    }
}

impl<T: AsyncRead + Unpin> rt::Read for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut buffer = READ_BUFFER.try_with(Cell::take).unwrap_or_default();
        buffer.resize(LARGEST_READ, 0);
        let room = &mut buffer[..cursor.remaining().min(LARGEST_READ)];
        let polled = self.stream().poll_read(cx, room).map_ok(|count| {
            assert!(
                count <= room.len(),
                "frameloop: a stream claims to have overfilled its buffer"
            );
            cursor.put_slice(&room[..count]);
        });
        _ = READ_BUFFER.try_with(|kept| kept.set(buffer));
        polled
    }
}

impl<T: AsyncWrite + Unpin> rt::Write for Io<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, buffer)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, buffers)
    }

    /// Only our own sockets are known to be vectored, since `futures-io` has no way to ask. Any
    /// other stream may send only the first buffer, so a response's body would wait for a delayed
    /// ACK of its head.
    fn is_write_vectored(&self) -> bool {
        #[cfg(unix)]
        if is_form_of::<T, crate::net::UnixStream>() {
            return true;
        }
        is_form_of::<T, TcpStream>()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_close(cx)
    }
}

/// Whether `T` is the socket `S`, or a pointer to it. `T` need not be `'static`.
fn is_form_of<T, S>() -> bool {
    [typeid::of::<S>(), typeid::of::<&S>(), typeid::of::<&mut S>(), typeid::of::<Box<S>>()]
        .contains(&typeid::of::<T>())
}

impl<T: rt::Read + Unpin> AsyncRead for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        self.stream().poll_read(cx, buffer.unfilled()).map_ok(|()| buffer.filled().len())
    }
}

impl<T: rt::Write + Unpin> AsyncWrite for Io<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, buffer)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, buffers)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}

/// Spawns the tasks that HTTP/2 needs on the current loop. They need not be `Send`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor(Priority);

impl Executor {
    /// An executor that spawns at `priority`.
    pub fn new(priority: Priority) -> Executor {
        Executor(priority)
    }
}

impl<F: Future + 'static> rt::Executor<F> for Executor {
    #[track_caller]
    fn execute(&self, future: F) {
        spawn_at(self.0, future);
    }
}

/// Runs hyper's timeouts on the current loop's clock, real or virtual.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Timer;

impl Timer {
    /// The timer.
    pub fn new() -> Timer {
        Timer
    }
}

impl rt::Sleep for time::Sleep {}

impl rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: std::time::Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(time::sleep_until(Instant::from_std(deadline)))
    }

    fn now(&self) -> std::time::Instant {
        Instant::now().to_std()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: std::time::Instant) {
        match sleep.as_mut().downcast_mut_pin::<time::Sleep>() {
            Some(sleep) => sleep.get_mut().reset(Instant::from_std(deadline)),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}
