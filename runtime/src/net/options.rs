//! Socket options that the system would half apply, misread, or accept and ignore.

use std::ffi::c_int;
use std::io::{self, ErrorKind};
use std::time::Duration;

use socket2::{Socket, TcpKeepalive};

/// Sets the hop limit. An IPv6 socket accepts `IP_TTL`, but applies it only to IPv4 peers.
pub(super) fn set_ttl(socket: &Socket, ttl: u32) -> io::Result<()> {
    if !(1..=255).contains(&ttl) {
        let cause = format!("a time to live is from 1 to 255 hops, not {ttl}");
        return Err(io::Error::new(ErrorKind::InvalidInput, cause));
    }
    if !socket.local_addr()?.is_ipv6() {
        return socket.set_ttl_v4(ttl);
    }
    socket.set_unicast_hops_v6(ttl)?;
    // A system that refuses this applies the hop limit to IPv4 peers too.
    let _ = socket.set_ttl_v4(ttl);
    Ok(())
}

pub(super) fn set_keepalive(socket: &Socket, idle: Option<Duration>) -> io::Result<()> {
    let Some(idle) = idle else { return socket.set_keepalive(false) };
    let seconds = idle.as_secs().saturating_add((idle.subsec_nanos() > 0).into()).max(1);
    let was_on = socket.keepalive()?;
    // This call turns probes on before it checks the time, so a failure must restore the old
    // setting.
    socket
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(seconds)))
        .or_else(|error| socket.set_keepalive(was_on).and(Err(error)))
}

/// Clamps a buffer size to the `int` that the system takes, in which a larger one would wrap.
pub(super) fn buffer_size(bytes: usize) -> usize {
    bytes.min(c_int::MAX as usize)
}

/// Fails if `socket` carries no IPv4, on which `feature` depends.
pub(super) fn require_ipv4(socket: &Socket, feature: &str) -> io::Result<()> {
    if socket.local_addr()?.is_ipv6() && socket.only_v6()? {
        let cause = format!("{feature} needs IPv4, and this socket carries only IPv6");
        return Err(io::Error::new(ErrorKind::InvalidInput, cause));
    }
    Ok(())
}
