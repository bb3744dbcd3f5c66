//! What a workload needs from a runtime.

use std::fmt::Debug;
use std::io;
use std::net::TcpStream;
use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_lite::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt,
};
use serde::{Deserialize, Serialize};

/// The time between frames at 60 Hz.
pub const FRAME_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / 60);

/// What a peer reads of a file at once. Its default of 8 KiB would make it several times slower.
pub(super) const FILE_BUFFER: usize = 1 << 20;

/// How much a task's latency matters. Runtimes without priorities ignore it.
#[derive(Clone, Copy, Debug)]
pub enum Urgency {
    Urgent,
    Normal,
    Background,
}

/// A single-threaded runtime. All but `block_on` may be called only inside `block_on`.
pub trait Runtime: 'static {
    type Socket: Socket;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T;

    /// Starts a task and returns its join handle, to be kept until the task is done.
    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output = F::Output> + use<Self, F>;

    /// Starts a task that nobody joins.
    fn detach(&self, urgency: Urgency, future: impl Future<Output = ()> + 'static);

    fn sleep(delay: Duration) -> impl Future + 'static;

    /// Takes over a connected, non-blocking socket.
    fn adopt(stream: TcpStream) -> io::Result<Self::Socket>;

    /// Lets the other tasks run between two slices of a long job.
    fn end_slice() -> impl Future {
        futures_lite::future::yield_now()
    }

    /// Waits for the next 60 Hz frame and returns when it was due. A runtime with no frames of
    /// its own sleeps to the next tick of a grid through `origin`, so that it never drifts.
    fn next_frame(origin: Instant) -> impl Future<Output = Instant> {
        async move {
            let ticks = origin.elapsed().div_duration_f64(FRAME_INTERVAL) as u32;
            let due = origin + FRAME_INTERVAL * (ticks + 1);
            Self::sleep_until(due).await;
            due
        }
    }

    /// Waits for `deadline`, without yielding if it has passed.
    fn sleep_until(deadline: Instant) -> impl Future {
        async move {
            if let Some(delay) = deadline.checked_duration_since(Instant::now()) {
                Self::sleep(delay).await;
            }
        }
    }

    /// Waits for a task queued behind all that is runnable now. Unlike a yield, this lets other
    /// tasks run on every runtime.
    fn turn(&self) -> impl Future<Output = ()> {
        self.spawn(async {})
    }
}

/// A runtime on which another thread can start tasks.
pub trait Remote: Runtime {
    type Poster: Send + 'static;

    fn poster(&self) -> Self::Poster;

    /// Runs `work` as a task of its own on the runtime's thread.
    fn post(poster: &Self::Poster, work: impl FnOnce() + Send + 'static);

    /// The same as a spawned future, which is how the peers post anyway.
    fn spawn_remotely(poster: &Self::Poster, work: impl FnOnce() + Send + 'static) {
        Self::post(poster, work);
    }

    /// Runs `future` and the posted tasks.
    fn serve_posts<T>(&self, future: impl Future<Output = T>) -> T {
        self.block_on(future)
    }
}

/// A runtime that comes with locks, files, a pool for blocking work and an adapter for hyper.
pub trait Toolkit: Runtime {
    fn for_hyper(socket: Self::Socket)
    -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static;

    /// A function that locks and unlocks a new mutex.
    fn mutex() -> impl AsyncFn(Hold) + 'static;

    /// The same for one of a new semaphore's four permits.
    fn semaphore() -> impl AsyncFn(Hold) + 'static;

    fn blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64>;

    fn count_lines(path: PathBuf) -> impl Future<Output = io::Result<u64>> + 'static;
}

/// For how long a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Hold {
    Briefly,
    AcrossYield,
}

impl Hold {
    pub(super) async fn keep(self, guard: impl Sized) {
        if self == Hold::AcrossYield {
            futures_lite::future::yield_now().await;
        }
        drop(std::hint::black_box(guard));
    }
}

/// Counts the lines of any reader with the futures-io traits.
pub(super) async fn count_lines(reader: impl AsyncBufRead + Unpin) -> io::Result<u64> {
    reader.lines().try_fold(0, |count, _| Ok(count + 1)).await
}

/// A TCP connection. Buffers are boxed because monoio takes them by value.
pub trait Socket: 'static {
    /// Reads what has arrived and returns its length, which is zero at the end of the stream.
    fn receive(&mut self, buffer: &mut Box<[u8]>) -> impl Future<Output = io::Result<usize>>;

    /// Writes the first `length` bytes.
    fn send(
        &mut self,
        buffer: &mut Box<[u8]>,
        length: usize,
    ) -> impl Future<Output = io::Result<()>>;
}

/// The [`Socket`] of any runtime that speaks the futures-io traits.
pub struct FuturesIo<S>(pub(super) S);

impl<S: AsyncRead + AsyncWrite + Unpin + 'static> Socket for FuturesIo<S> {
    async fn receive(&mut self, buffer: &mut Box<[u8]>) -> io::Result<usize> {
        self.0.read(buffer).await
    }

    async fn send(&mut self, buffer: &mut Box<[u8]>, length: usize) -> io::Result<()> {
        self.0.write_all(&buffer[..length]).await
    }
}

/// Unwraps a join handle's result. An `async` block would do, but would be larger than the handle.
pub(super) struct Joined<H>(pub(super) H);

impl<T, E: Debug, H: Future<Output = Result<T, E>> + Unpin> Future for Joined<H> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.0).poll(context).map(|result| result.expect("the task failed"))
    }
}
