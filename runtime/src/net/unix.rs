//! Unix domain sockets.

use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::Shutdown;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::task::{Context, Poll, ready};

use super::accept::poll_accept;
use super::socket::{read_into, socket_traits, unless_disconnected};
use crate::io::{Operation, ReadHalf, WriteHalf, split, stream_traits};
use crate::reactor::{Connection, Direction, RETRY_INTERVAL, Source, retry_later};
use crate::sched::coop;
use crate::sys;
use crate::time::sleep;
use crate::util::explain::explain;
use crate::virtual_time::peers::Ends;

/// A socket that accepts Unix stream connections.
pub struct UnixListener(Source<net::UnixListener>);

impl UnixListener {
    /// Listens at `path`. The socket's file stays when the listener is dropped. On Linux a path
    /// that starts with NUL is an abstract name, which has no file.
    ///
    /// # Errors
    ///
    /// If the file exists, or cannot be made.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<UnixListener> {
        Self::from_std(at_path("bind", path.as_ref(), net::UnixListener::bind_addr)?)
    }

    /// Takes a std listener, and makes it non-blocking.
    pub fn from_std(listener: net::UnixListener) -> io::Result<UnixListener> {
        listener.set_nonblocking(true)?;
        Ok(UnixListener(Source::new(listener)))
    }

    /// Waits for a connection, as [`TcpListener::accept`](super::TcpListener::accept) does.
    pub fn accept(&self) -> Operation<'_, (UnixStream, SocketAddr)> {
        Operation::new(poll_fn(|cx| self.poll_accept(cx)))
    }

    /// [`accept`](Self::accept), for a hand-written future or stream.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(UnixStream, SocketAddr)>> {
        let (stream, peer) = ready!(poll_accept(&self.0, cx, net::UnixListener::accept))?;
        Poll::Ready(Ok((UnixStream::from_std(stream)?, peer)))
    }

    /// Gives it back as a std listener, still non-blocking.
    pub fn into_std(self) -> net::UnixListener {
        self.0.into_inner()
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.get().local_addr()
    }
}

/// A Unix stream connection. It behaves as [`TcpStream`](super::TcpStream) does.
pub struct UnixStream(Source<net::UnixStream>);

impl UnixStream {
    /// Connects to the listener at `path`, waiting while its backlog is full.
    pub fn connect(path: impl AsRef<Path>) -> Operation<'static, UnixStream> {
        let path = path.as_ref().to_owned();
        Operation::new(async move {
            coop::proceed().await;
            loop {
                match at_path("connect to", &path, mio::net::UnixStream::connect_addr) {
                    Ok(stream) => return UnixStream::from_std(stream.into()),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        sleep(RETRY_INTERVAL).await
                    }
                    Err(error) => return Err(error),
                }
            }
        })
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(UnixStream, UnixStream)> {
        let (first, second) = net::UnixStream::pair()?;
        let [first_ends, second_ends] = Ends::pair();
        Ok((UnixStream::new(first, first_ends)?, UnixStream::new(second, second_ends)?))
    }

    /// Takes a std stream, and makes it non-blocking.
    pub fn from_std(stream: net::UnixStream) -> io::Result<UnixStream> {
        UnixStream::new(stream, Ends::default())
    }

    fn new(stream: net::UnixStream, ends: Ends) -> io::Result<UnixStream> {
        stream.set_nonblocking(true)?;
        Ok(UnixStream(Source::connected(stream, Connection::Known(ends))))
    }

    /// Gives it back as a std stream, still non-blocking.
    pub fn into_std(self) -> net::UnixStream {
        self.0.into_inner()
    }

    /// Splits it, for two tasks to read and write at once.
    pub fn split(self) -> (ReadHalf<UnixStream>, WriteHalf<UnixStream>) {
        split(self, Self::end_writes)
    }

    /// Ends reading, writing or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.get().shutdown(how)
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.get().local_addr()
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.get().peer_addr()
    }

    /// Unlike with TCP, a short read may leave data, since a read also stops where descriptors were
    /// passed.
    fn try_read(
        &self,
        cx: &Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_io(cx, Direction::Read, |stream| read_into(stream, buffers))
    }

    fn try_write(&self, cx: &Context<'_>, buffers: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        self.0.poll_io(cx, Direction::Write, |stream| sys::send(stream, buffers))
    }

    fn end_writes(&self) -> io::Result<()> {
        unless_disconnected(self.shutdown(Shutdown::Write))
    }
}

/// A Unix datagram socket. Sending and receiving are cancel safe.
pub struct UnixDatagram(Source<net::UnixDatagram>);

impl UnixDatagram {
    /// Binds to `path`.
    ///
    /// # Errors
    ///
    /// If the file exists, or cannot be made.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<UnixDatagram> {
        Self::from_std(at_path("bind", path.as_ref(), net::UnixDatagram::bind_addr)?)
    }

    /// Two sockets that are connected to each other.
    pub fn pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
        let (first, second) = net::UnixDatagram::pair()?;
        Ok((UnixDatagram::from_std(first)?, UnixDatagram::from_std(second)?))
    }

    /// Takes a std socket, and makes it non-blocking.
    pub fn from_std(socket: net::UnixDatagram) -> io::Result<UnixDatagram> {
        socket.set_nonblocking(true)?;
        Ok(UnixDatagram(Source::new(socket)))
    }

    /// Fixes the peer for [`send`](Self::send).
    pub fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        at_path("connect to", path.as_ref(), |address| self.0.get().connect_addr(address))
    }

    /// Sends one datagram to the connected peer, waiting while it has no room.
    pub fn send<'a>(&'a self, datagram: &'a [u8]) -> Operation<'a, usize> {
        Operation::new(poll_fn(move |cx| self.poll_send(cx, datagram)))
    }

    /// Receives one datagram. What does not fit is discarded.
    pub fn recv<'a>(&'a self, buffer: &'a mut [u8]) -> Operation<'a, usize> {
        Operation::new(poll_fn(|cx| self.poll_recv(cx, buffer)))
    }

    /// Sends one datagram to the socket at `path`, waiting while it has no room.
    pub fn send_to<'a>(
        &'a self,
        datagram: &'a [u8],
        path: impl AsRef<Path>,
    ) -> Operation<'a, usize> {
        let path = path.as_ref().to_owned();
        Operation::new(poll_fn(move |cx| self.poll_send_to(cx, datagram, &path)))
    }

    /// Like [`recv`](Self::recv), and also gives the sender.
    pub fn recv_from<'a>(&'a self, buffer: &'a mut [u8]) -> Operation<'a, (usize, SocketAddr)> {
        Operation::new(poll_fn(|cx| self.poll_recv_from(cx, buffer)))
    }

    /// [`recv`](Self::recv), for a hand-written future or stream.
    pub fn poll_recv(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_io(cx, Direction::Read, |socket| socket.recv(buffer))
    }

    /// [`recv_from`](Self::recv_from), for a hand-written future or stream.
    pub fn poll_recv_from(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<(usize, SocketAddr)>> {
        self.0.poll_io(cx, Direction::Read, |socket| socket.recv_from(buffer))
    }

    /// [`send`](Self::send), for a hand-written future or stream.
    pub fn poll_send(&self, cx: &mut Context<'_>, datagram: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_send_with(cx, |socket| match sys::send(socket, &[IoSlice::new(datagram)]) {
            Err(error) if sys::is_receiver_full(&error) => Ok(None),
            result => result.map(Some),
        })
    }

    /// [`send_to`](Self::send_to), for a hand-written future or stream.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        path: impl AsRef<Path>,
    ) -> Poll<io::Result<usize>> {
        self.poll_send_with(cx, |socket| {
            at_path("send to", path.as_ref(), |to| match socket.send_to_addr(datagram, to) {
                // No event says when a socket that we are not connected to has room again.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
                Err(error) if sys::is_receiver_full(&error) => Ok(None),
                result => result.map(Some),
            })
        })
    }

    /// `send` gives `None` if the receiver is full and no event will say when it has room.
    fn poll_send_with(
        &self,
        cx: &Context<'_>,
        send: impl FnMut(&net::UnixDatagram) -> io::Result<Option<usize>>,
    ) -> Poll<io::Result<usize>> {
        let sent = ready!(self.0.poll_io(cx, Direction::Write, send))?;
        sent.map_or_else(|| retry_later(cx), |count| Poll::Ready(Ok(count)))
    }
}

/// Calls `act` with the socket address of `path`, and names the path in any error.
fn at_path<T>(
    verb: &str,
    path: &Path,
    act: impl FnOnce(&SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    // An abstract name's NULs are shown as `ss` shows them.
    let name = || path.to_string_lossy().replace('\0', "@");
    let result = sys::unix_address(path).and_then(|address| act(&address));
    result.map_err(|error| explain(verb, name(), error))
}

socket_traits!(UnixListener);
socket_traits!(UnixStream);
socket_traits!(UnixDatagram);
stream_traits!([] UnixStream);
