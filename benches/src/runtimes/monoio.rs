//! monoio on its epoll driver, with its default wakers, which are not thread-safe.

use std::cell::RefCell;
use std::time::Duration;
use std::{io, mem};

use monoio::buf::IoBuf;
use monoio::io::{AsyncReadRent, AsyncWriteRentExt};
use monoio::net::TcpStream;
use monoio::time::TimeDriver;
use monoio::{LegacyDriver, RuntimeBuilder};

use super::interface::{Runtime, Socket, Urgency};

pub struct Monoio(RefCell<monoio::Runtime<TimeDriver<LegacyDriver>>>);

impl Monoio {
    pub fn start() -> io::Result<Self> {
        let runtime = RuntimeBuilder::<LegacyDriver>::new().enable_timer().build()?;
        Ok(Self(RefCell::new(runtime)))
    }
}

impl Runtime for Monoio {
    type Socket = TcpStream;

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.borrow_mut().block_on(future)
    }

    fn spawn<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        monoio::spawn(future)
    }

    fn detach(&self, _: Urgency, future: impl Future<Output = ()> + 'static) {
        monoio::spawn(future);
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        monoio::time::sleep(delay)
    }

    fn adopt(stream: std::net::TcpStream) -> io::Result<TcpStream> {
        TcpStream::from_std(stream)
    }

    /// monoio puts a task that wakes itself at the front of the queue, so a plain yield would
    /// starve every other task. Joining an empty task goes to the back.
    fn end_slice() -> impl Future {
        monoio::spawn(async {})
    }
}

impl Socket for TcpStream {
    async fn receive(&mut self, buffer: &mut Box<[u8]>) -> io::Result<usize> {
        let (result, returned) = self.read(mem::take(buffer)).await;
        *buffer = returned;
        result
    }

    async fn send(&mut self, buffer: &mut Box<[u8]>, length: usize) -> io::Result<()> {
        let (result, returned) = self.write_all(mem::take(buffer).slice(..length)).await;
        *buffer = returned.into_inner();
        result.map(drop)
    }
}
