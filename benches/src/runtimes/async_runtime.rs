//! The crate async-runtime, with async-io. Only its pool has priorities, so trials under load run
//! on a pool of one thread, and everything else on a `LocalDomain`.

use std::io;
use std::net::TcpStream;
use std::time::Duration;

use async_runtime::{LocalDomain, LocalSpawner};
use smol::{Async, Timer};

use super::interface::{FuturesIo, Remote, Runtime, Urgency};

const IS_OPEN: &str = "the domain is open";

#[derive(Default)]
pub struct AsyncRuntime(LocalDomain);

impl Runtime for AsyncRuntime {
    type Socket = FuturesIo<Async<TcpStream>>;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        // `LocalDomain::run` never polls `future` while any task is runnable.
        let drive = async {
            loop {
                self.0.tick().await;
                self.0.run_n(199);
                smol::future::yield_now().await;
            }
        };
        smol::block_on(smol::future::or(future, drive))
    }

    fn spawn<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        self.0.spawn_local(future).expect(IS_OPEN)
    }

    fn detach(&self, _: Urgency, future: impl Future<Output = ()> + 'static) {
        self.0.spawn_local(future).expect(IS_OPEN).detach();
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        Timer::after(delay)
    }

    fn adopt(stream: TcpStream) -> io::Result<Self::Socket> {
        Async::new(stream).map(FuturesIo)
    }
}

impl Remote for AsyncRuntime {
    type Poster = LocalSpawner;

    fn poster(&self) -> LocalSpawner {
        self.0.spawner()
    }

    fn post(spawner: &LocalSpawner, work: impl FnOnce() + Send + 'static) {
        spawner.dispatch(work).expect(IS_OPEN);
    }
}
