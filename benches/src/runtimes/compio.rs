//! compio on io_uring.

use std::time::Duration;
use std::{io, mem};

use compio::BufResult;
use compio::buf::{IntoInner, IoBuf};
use compio::io::{AsyncRead, AsyncWriteExt};
use compio::net::TcpStream;

use super::interface::{Joined, Runtime, Socket, Urgency};

pub struct Compio(compio::runtime::Runtime);

impl Compio {
    pub fn start() -> io::Result<Self> {
        compio::runtime::Runtime::new().map(Self)
    }
}

impl Runtime for Compio {
    type Socket = TcpStream;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.block_on(future)
    }

    fn spawn<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        Joined(self.0.spawn(future))
    }

    fn detach(&self, _: Urgency, future: impl Future<Output = ()> + 'static) {
        self.0.spawn(future).detach();
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        compio::time::sleep(delay)
    }

    fn adopt(stream: std::net::TcpStream) -> io::Result<TcpStream> {
        TcpStream::from_std(stream)
    }
}

impl Socket for TcpStream {
    async fn receive(&mut self, buffer: &mut Box<[u8]>) -> io::Result<usize> {
        let BufResult(result, returned) = self.read(mem::take(buffer)).await;
        *buffer = returned;
        result
    }

    async fn send(&mut self, buffer: &mut Box<[u8]>, length: usize) -> io::Result<()> {
        let BufResult(result, returned) = self.write_all(mem::take(buffer).slice(..length)).await;
        *buffer = returned.into_inner();
        result
    }
}
