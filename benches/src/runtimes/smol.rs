//! smol's `LocalExecutor` with async-io.

use std::io;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use smol::{Async, Executor, LocalExecutor, Timer};

use super::interface::{
    FILE_BUFFER, FuturesIo, Hold, Remote, Runtime, Toolkit, Urgency, count_lines,
};

#[derive(Default)]
pub struct Smol {
    local: LocalExecutor<'static>,
    /// Other threads cannot reach a `LocalExecutor`, so posts go to this one instead.
    shared: Arc<Executor<'static>>,
}

impl Runtime for Smol {
    type Socket = FuturesIo<Async<TcpStream>>;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        smol::block_on(self.local.run(future))
    }

    fn spawn<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        self.local.spawn(future)
    }

    fn detach(&self, _: Urgency, future: impl Future<Output = ()> + 'static) {
        self.local.spawn(future).detach();
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        Timer::after(delay)
    }

    fn adopt(stream: TcpStream) -> io::Result<Self::Socket> {
        Async::new(stream).map(FuturesIo)
    }
}

impl Remote for Smol {
    type Poster = Arc<Executor<'static>>;

    fn poster(&self) -> Self::Poster {
        Arc::clone(&self.shared)
    }

    fn post(executor: &Self::Poster, work: impl FnOnce() + Send + 'static) {
        executor.spawn(async { work() }).detach();
    }

    fn serve_posts<T>(&self, future: impl Future<Output = T>) -> T {
        smol::block_on(self.shared.run(future))
    }
}

impl Toolkit for Smol {
    fn for_hyper(
        socket: Self::Socket,
    ) -> impl hyper::rt::Read + hyper::rt::Write + Unpin + 'static {
        smol_hyper::rt::FuturesIo::new(socket.0)
    }

    fn mutex() -> impl AsyncFn(Hold) + 'static {
        let mutex = smol::lock::Mutex::new(());
        async move |hold| hold.keep(mutex.lock().await).await
    }

    fn semaphore() -> impl AsyncFn(Hold) + 'static {
        let semaphore = smol::lock::Semaphore::new(4);
        async move |hold| hold.keep(semaphore.acquire().await).await
    }

    fn blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> {
        smol::unblock(job)
    }

    async fn count_lines(path: PathBuf) -> io::Result<u64> {
        count_lines(smol::io::BufReader::with_capacity(
            FILE_BUFFER,
            smol::fs::File::open(path).await?,
        ))
        .await
    }
}
