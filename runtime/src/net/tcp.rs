//! TCP.

use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, Socket};

use super::accept::poll_accept;
use super::address::{Address, bind_first};
use super::options;
use super::socket::{read_into, socket_traits, unless_disconnected};
use crate::io::{Operation, ReadHalf, WriteHalf, split, stream_traits};
use crate::reactor::{Connection, Direction, Source};
use crate::sys;
use crate::virtual_time::peers::Ends;

/// std's 128 drops connections in a burst. The system lowers this to its own limit.
const BACKLOG: i32 = 4096;

/// Copying this much costs less than the system's handling of several buffers.
const LONGEST_GATHERED: usize = 1024;

/// A socket that accepts TCP connections.
pub struct TcpListener(Source<mio::net::TcpListener>);

impl TcpListener {
    /// Listens on the first of the addresses that works. A host name is looked up on this thread.
    ///
    /// # Errors
    ///
    /// If none does.
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<TcpListener> {
        TcpListener::from_std(bind_first(address, |address| listen(address, |_| Ok(())))?)
    }

    /// Like [`bind`](Self::bind), with `SO_REUSEPORT`, so that each of several loops can listen on
    /// one address. Linux spreads new connections over them. Other systems may not.
    ///
    /// # Errors
    ///
    /// Also if the address is in use by a listener without the option.
    #[cfg(unix)]
    #[doc(alias = "SO_REUSEPORT")]
    pub fn bind_reuse_port(address: impl ToSocketAddrs) -> io::Result<TcpListener> {
        let share = |socket: &Socket| Ok(rustix::net::sockopt::set_socket_reuseport(socket, true)?);
        TcpListener::from_std(bind_first(address, |address| listen(address, share))?)
    }

    /// Takes a std listener, and makes it non-blocking.
    pub fn from_std(listener: std::net::TcpListener) -> io::Result<TcpListener> {
        listener.set_nonblocking(true)?;
        let connection = Connection::Ask(|listener: &mio::net::TcpListener| Ends {
            is_passive: true,
            ..Ends::of_tcp(listener.local_addr().ok(), None)
        });
        Ok(TcpListener(Source::connected(mio::net::TcpListener::from_std(listener), connection)))
    }

    /// Gives it back as a std listener, still non-blocking, as tokio's `from_std` needs.
    pub fn into_std(self) -> std::net::TcpListener {
        self.0.into_inner().into()
    }

    /// Waits for a connection. It is cancel safe.
    ///
    /// Running out of descriptors is no error: it tries again every 10 ms, while other tasks run.
    /// Nor is a connection that fails before it is accepted: it is passed over.
    pub fn accept(&self) -> Operation<'_, (TcpStream, SocketAddr)> {
        Operation::new(poll_fn(|cx| self.poll_accept(cx)))
    }

    /// [`accept`](Self::accept), for a hand-written future or stream.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let accepted = poll_accept(&self.0, cx, mio::net::TcpListener::accept);
        accepted.map_ok(|(stream, peer)| (TcpStream::new(stream), peer))
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.get().local_addr()
    }
}

/// A TCP connection. It, and a shared reference to it, have the `futures-io` traits.
///
/// Reads and writes are cancel safe. Closing it as an `AsyncWrite` shuts down writing only.
pub struct TcpStream(Source<mio::net::TcpStream>);

impl TcpStream {
    fn new(stream: mio::net::TcpStream) -> TcpStream {
        let ends = |stream: &mio::net::TcpStream| {
            Ends::of_tcp(stream.local_addr().ok(), stream.peer_addr().ok())
        };
        TcpStream(Source::connected(stream, Connection::Ask(ends)))
    }

    /// Connects to each of the addresses in turn, until one accepts. A host name is looked up on
    /// the blocking pool. Dropping the future gives up.
    pub fn connect(address: impl Into<Address>) -> Operation<'static, TcpStream> {
        Operation::new(address.into().try_each(|address| async move {
            let stream = TcpStream::new(mio::net::TcpStream::connect(address)?);
            if sys::CONNECT_NEEDS_EVENT {
                stream.0.await_event(Direction::Write)?;
            }
            // mio asks for another event only after a `WouldBlock` from within `try_io`.
            let check = |stream: &mio::net::TcpStream| stream.try_io(|| check_connected(stream));
            poll_fn(|cx| stream.0.poll_io(cx, Direction::Write, check)).await?;
            Ok(stream)
        }))
    }

    /// Takes a std stream, and makes it non-blocking.
    pub fn from_std(stream: std::net::TcpStream) -> io::Result<TcpStream> {
        stream.set_nonblocking(true)?;
        Ok(TcpStream::new(mio::net::TcpStream::from_std(stream)))
    }

    /// Gives it back as a std stream, still non-blocking. This is how to move it to another loop.
    pub fn into_std(self) -> std::net::TcpStream {
        self.0.into_inner().into()
    }

    /// Splits it, for two tasks to read and write at once.
    pub fn split(self) -> (ReadHalf<TcpStream>, WriteHalf<TcpStream>) {
        split(self, Self::end_writes)
    }

    /// Waits for data and copies it, leaving it to be read. It is cancel safe.
    pub fn peek<'a>(&'a self, buffer: &'a mut [u8]) -> Operation<'a, usize> {
        let mut peek = |stream: &mio::net::TcpStream| stream.peek(buffer);
        Operation::new(poll_fn(move |cx| self.0.poll_io(cx, Direction::Read, &mut peek)))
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

    /// Sets `TCP_NODELAY`, which sends small writes at once.
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.0.get().set_nodelay(nodelay)
    }

    /// Whether `TCP_NODELAY` is set.
    pub fn nodelay(&self) -> io::Result<bool> {
        self.0.get().nodelay()
    }

    /// Sets the most hops that a packet may take: `IP_TTL`, or IPv6's hop limit.
    ///
    /// # Errors
    ///
    /// With `InvalidInput` unless it is from 1 to 255.
    pub fn set_ttl(&self, ttl: u32) -> io::Result<()> {
        self.configure(|socket| options::set_ttl(socket, ttl))
    }

    /// Probes the peer once the connection has been silent for `idle`, or with `None` never.
    /// The time is rounded up to whole seconds, and is at least one.
    ///
    /// # Errors
    ///
    /// If that is longer than the system allows, which on Linux is 32,767 s. Nothing is changed.
    pub fn set_keepalive(&self, idle: Option<Duration>) -> io::Result<()> {
        self.configure(|socket| options::set_keepalive(socket, idle))
    }

    /// Sets `SO_SNDBUF`. Linux lowers a size that is over its limit.
    pub fn set_send_buffer_size(&self, bytes: usize) -> io::Result<()> {
        self.configure(|socket| socket.set_send_buffer_size(options::buffer_size(bytes)))
    }

    /// Sets `SO_RCVBUF`. Linux lowers a size that is over its limit.
    pub fn set_recv_buffer_size(&self, bytes: usize) -> io::Result<()> {
        self.configure(|socket| socket.set_recv_buffer_size(options::buffer_size(bytes)))
    }

    fn configure(&self, set: impl FnOnce(&Socket) -> io::Result<()>) -> io::Result<()> {
        set(&SockRef::from(&*self.0.get()))
    }

    fn try_read(
        &self,
        cx: &Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        // The system takes only so many buffers at once, so only the first is sure to be offered.
        let wanted = buffers.first().map_or(0, |buffer| buffer.len());
        self.0.poll_stream_read(cx, wanted, |stream| read_into(stream, buffers))
    }

    fn try_write(&self, cx: &Context<'_>, buffers: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let send = |buffers: &[IoSlice<'_>]| {
            self.0.poll_io(cx, Direction::Write, |stream| sys::send(stream, buffers))
        };
        let is_short =
            || buffers.iter().map(|buffer| buffer.len()).sum::<usize>() <= LONGEST_GATHERED;
        if buffers.len() > 1 && is_short() {
            let mut gathered = [0; LONGEST_GATHERED];
            let length = gathered.as_mut_slice().write_vectored(buffers)?;
            return send(&[IoSlice::new(&gathered[..length])]);
        }
        send(buffers)
    }

    fn end_writes(&self) -> io::Result<()> {
        unless_disconnected(self.shutdown(Shutdown::Write))
    }
}

/// Makes a listener with socket2. std would set its own backlog, and Windows keeps that of the
/// first `listen`.
fn listen(
    address: SocketAddr,
    prepare: fn(&Socket) -> io::Result<()>,
) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(socket2::Domain::for_address(address), socket2::Type::STREAM, None)?;
    // On Windows, `SO_REUSEADDR` would let the socket take a port that is in use.
    if cfg!(unix) {
        socket.set_reuse_address(true)?;
    }
    prepare(&socket)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// Checks on a connection attempt, by the steps that mio prescribes.
fn check_connected(stream: &mio::net::TcpStream) -> io::Result<()> {
    if let Some(error) = stream.take_error()? {
        return Err(error);
    }
    match stream.peer_addr() {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => {
            Err(io::ErrorKind::WouldBlock.into())
        }
        result => result.map(drop),
    }
}

socket_traits!(TcpListener);
socket_traits!(TcpStream);
stream_traits!([] TcpStream);
