//! UDP.

use std::future::{poll_fn, ready};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::task::{Context, Poll};

use socket2::SockRef;

use super::address::{Address, bind_first};
use super::options;
use super::socket::socket_traits;
use crate::io::Operation;
use crate::reactor::{Direction, Source};
use crate::sys;

/// A UDP socket. Sending and receiving are cancel safe, and any number of tasks may share it.
pub struct UdpSocket(Source<mio::net::UdpSocket>);

impl UdpSocket {
    /// Binds to the first of the addresses that works. A host name is looked up on this thread.
    ///
    /// # Errors
    ///
    /// If none does.
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<UdpSocket> {
        UdpSocket::from_std(bind_first(address, std::net::UdpSocket::bind)?)
    }

    /// Takes a std socket, and makes it non-blocking.
    pub fn from_std(socket: std::net::UdpSocket) -> io::Result<UdpSocket> {
        socket.set_nonblocking(true)?;
        Ok(UdpSocket(Source::new(mio::net::UdpSocket::from_std(socket))))
    }

    /// Fixes the peer for [`send`](Self::send) and [`recv`](Self::recv). A host name is looked up
    /// on the blocking pool.
    pub fn connect(&self, address: impl Into<Address>) -> Operation<'_, ()> {
        Operation::new(address.into().try_each(|address| ready(self.0.get().connect(address))))
    }

    /// Sends one datagram to `target`.
    pub fn send_to(
        &self,
        datagram: &[u8],
        target: SocketAddr,
    ) -> impl Future<Output = io::Result<usize>> + Send + Unpin {
        poll_fn(move |cx| self.poll_send_to(cx, datagram, target))
    }

    /// Receives one datagram, and gives its length and sender. What does not fit is discarded.
    pub fn recv_from(
        &self,
        buffer: &mut [u8],
    ) -> impl Future<Output = io::Result<(usize, SocketAddr)>> + Send + Unpin {
        poll_fn(|cx| self.poll_recv_from(cx, buffer))
    }

    /// Sends one datagram to the connected peer.
    pub fn send(&self, datagram: &[u8]) -> impl Future<Output = io::Result<usize>> + Send + Unpin {
        poll_fn(|cx| self.poll_send(cx, datagram))
    }

    /// Receives one datagram from the connected peer. What does not fit is discarded.
    pub fn recv(
        &self,
        buffer: &mut [u8],
    ) -> impl Future<Output = io::Result<usize>> + Send + Unpin {
        poll_fn(|cx| self.poll_recv(cx, buffer))
    }

    /// [`recv`](Self::recv), for a hand-written future or stream.
    pub fn poll_recv(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_io(cx, Direction::Read, |socket| {
            let receive = |buffer: &mut [u8]| Ok((socket.recv(buffer)?, ()));
            Ok(sys::receive_datagram(buffer, || socket.peer_addr().is_ok(), receive)?.0)
        })
    }

    /// [`recv_from`](Self::recv_from), for a hand-written future or stream.
    pub fn poll_recv_from(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<(usize, SocketAddr)>> {
        self.0.poll_io(cx, Direction::Read, |socket| {
            let is_connected = || socket.peer_addr().is_ok();
            sys::receive_datagram(buffer, is_connected, |buffer| socket.recv_from(buffer))
        })
    }

    /// [`send`](Self::send), for a hand-written future or stream.
    pub fn poll_send(&self, cx: &mut Context<'_>, datagram: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll_io(cx, Direction::Write, |socket| socket.send(datagram))
    }

    /// [`send_to`](Self::send_to), for a hand-written future or stream.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.0.poll_io(cx, Direction::Write, |socket| socket.send_to(datagram, target))
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.get().local_addr()
    }

    /// The connected peer's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.get().peer_addr()
    }

    /// Sets `SO_BROADCAST`, which allows sending to a broadcast address.
    ///
    /// # Errors
    ///
    /// With `InvalidInput` if it is turned on for a socket that carries only IPv6, which has none.
    pub fn set_broadcast(&self, broadcast: bool) -> io::Result<()> {
        if broadcast {
            options::require_ipv4(&SockRef::from(&*self.0.get()), "broadcast")?;
        }
        self.0.get().set_broadcast(broadcast)
    }

    /// Sets the most hops that a packet may take: `IP_TTL`, or IPv6's hop limit. Multicast has a
    /// limit of its own, which this leaves alone.
    ///
    /// # Errors
    ///
    /// With `InvalidInput` unless it is from 1 to 255.
    pub fn set_ttl(&self, ttl: u32) -> io::Result<()> {
        options::set_ttl(&SockRef::from(&*self.0.get()), ttl)
    }

    /// Joins an IPv4 multicast group on the interface with that address. On Unix, only a socket
    /// that is bound to the unspecified address, or to the group's, receives the group's datagrams.
    ///
    /// # Errors
    ///
    /// With `InvalidInput` if the socket carries only IPv6.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        options::require_ipv4(&SockRef::from(&*self.0.get()), "an IPv4 multicast group")?;
        self.0.get().join_multicast_v4(&group, &interface)
    }

    /// Joins an IPv6 multicast group on the interface with that index.
    ///
    /// # Errors
    ///
    /// If it is an IPv4 socket.
    pub fn join_multicast_v6(&self, group: Ipv6Addr, interface: u32) -> io::Result<()> {
        self.0.get().join_multicast_v6(&group, interface)
    }
}

socket_traits!(UdpSocket);
