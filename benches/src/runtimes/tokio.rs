//! tokio's `LocalRuntime`, which spawns `!Send` futures without the cost of a `LocalSet`.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::runtime::{Handle, LocalRuntime};

use super::interface::{FILE_BUFFER, Hold, Joined, Remote, Runtime, Socket, Toolkit, Urgency};

pub struct Tokio(LocalRuntime);

impl Tokio {
    pub fn start() -> io::Result<Self> {
        LocalRuntime::new().map(Self)
    }
}

impl Runtime for Tokio {
    type Socket = TcpStream;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.block_on(future)
    }

    fn spawn<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        Joined(self.0.spawn_local(future))
    }

    fn detach(&self, _: Urgency, future: impl Future<Output = ()> + 'static) {
        self.0.spawn_local(future);
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        tokio::time::sleep(delay)
    }

    fn adopt(stream: std::net::TcpStream) -> io::Result<TcpStream> {
        TcpStream::from_std(stream)
    }
}

impl Remote for Tokio {
    type Poster = Handle;

    fn poster(&self) -> Handle {
        self.0.handle().clone()
    }

    fn post(handle: &Handle, work: impl FnOnce() + Send + 'static) {
        handle.spawn(async { work() });
    }
}

impl Socket for TcpStream {
    async fn receive(&mut self, buffer: &mut Box<[u8]>) -> io::Result<usize> {
        self.read(buffer).await
    }

    async fn send(&mut self, buffer: &mut Box<[u8]>, length: usize) -> io::Result<()> {
        self.write_all(&buffer[..length]).await
    }
}

impl Toolkit for Tokio {
    fn for_hyper(
        socket: Self::Socket,
    ) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static {
        hyper_util::rt::TokioIo::new(socket)
    }

    fn mutex() -> impl AsyncFn(Hold) + 'static {
        let mutex = tokio::sync::Mutex::new(());
        async move |hold| hold.keep(mutex.lock().await).await
    }

    fn semaphore() -> impl AsyncFn(Hold) + 'static {
        let semaphore = tokio::sync::Semaphore::new(4);
        async move |hold| hold.keep(semaphore.acquire().await).await
    }

    fn blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> {
        Joined(tokio::task::spawn_blocking(job))
    }

    async fn count_lines(path: PathBuf) -> io::Result<u64> {
        let file = tokio::fs::File::open(path).await?;
        let (mut lines, mut count) = (BufReader::with_capacity(FILE_BUFFER, file).lines(), 0);
        while lines.next_line().await?.is_some() {
            count += 1;
        }
        Ok(count)
    }
}
