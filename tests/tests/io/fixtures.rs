//! Sockets and terminals to test with, and ways to look at them.

use std::fmt::Display;
use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
#[cfg(unix)]
use std::{fs::File, os::fd::AsFd, time::Duration};

use frameloop::net::TcpStream;
#[cfg(unix)]
use frameloop::net::UnixStream;
use futures_lite::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, future};
#[cfg(unix)]
use rustix::event::{PollFd, PollFlags, Timespec, poll};
#[cfg(unix)]
use rustix::fs::{Mode, OFlags};
#[cfg(unix)]
use rustix::pty;

/// Any free port on loopback.
pub const LOOPBACK: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

pub fn tcp_pair() -> (TcpStream, TcpStream) {
    let (ours, peer) = tcp_with_blocking_peer();
    (ours, TcpStream::from_std(peer).unwrap())
}

pub fn tcp_with_blocking_peer() -> (TcpStream, std::net::TcpStream) {
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    let peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (TcpStream::from_std(listener.accept().unwrap().0).unwrap(), peer)
}

/// Unlike with TCP, what the peer writes has arrived by the time that its write returns.
#[cfg(unix)]
pub fn unix_with_blocking_peer() -> (UnixStream, std::os::unix::net::UnixStream) {
    let (ours, peer) = std::os::unix::net::UnixStream::pair().unwrap();
    (UnixStream::from_std(ours).unwrap(), peer)
}

#[cfg(unix)]
pub use unix_with_blocking_peer as local_with_blocking_peer;

#[cfg(not(unix))]
pub fn local_with_blocking_peer() -> (TcpStream, std::net::TcpStream) {
    let (ours, peer) = tcp_with_blocking_peer();
    peer.set_nodelay(true).unwrap();
    (ours, peer)
}

/// A pseudo-terminal in raw mode.
#[cfg(unix)]
pub struct Pty {
    /// The side that a terminal emulator holds.
    pub emulator: File,
    /// The side that a program holds.
    pub terminal: File,
}

#[cfg(unix)]
impl Pty {
    pub fn open() -> Pty {
        let emulator = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&emulator).unwrap();
        pty::unlockpt(&emulator).unwrap();
        let name = pty::ptsname(&emulator, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(name, flags, Mode::empty()).unwrap();
        // qemu lacks the call with which rustix would do this, and does not emulate a child.
        let mut stty = std::process::Command::new("stty");
        stty.args(["raw", "-echo", "-iexten"]).stdin(terminal.try_clone().unwrap());
        assert!(stty.status().unwrap().success());
        Pty { emulator: emulator.into(), terminal: terminal.into() }
    }
}

/// Asks poll(2).
#[cfg(unix)]
pub fn is_readable_within(fd: impl AsFd, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).unwrap();
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut fds, Some(&limit))).unwrap() == 1
}

pub async fn read_bytes<const N: usize>(mut reader: impl AsyncRead + Unpin) -> [u8; N] {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).await.unwrap();
    bytes
}

pub async fn read_all(mut reader: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).await.unwrap();
    bytes
}

pub fn assert_ended(mut peer: impl Read) {
    assert_eq!(peer.read(&mut [0]).unwrap(), 0);
}

/// Starts a read, which must find nothing, and gives it up.
pub async fn abandon_a_read(mut reader: impl AsyncRead + Unpin) {
    let outcome = future::poll_once(reader.read(&mut [0])).await;
    assert!(outcome.is_none(), "the read gave {outcome:?}");
}

/// Writes until the system takes no more, and returns how much it took.
pub async fn fill(mut writer: impl AsyncWrite + Unpin) -> usize {
    let mut total = 0;
    while let Some(count) = future::poll_once(writer.write(&[0; 16 * 1024])).await {
        total += count.unwrap();
        // Or the loop's own limit on operations would look like a full buffer.
        frameloop::yield_now().await;
    }
    total
}

/// Stands in for a full disk: no file of the process may grow past `bytes`.
#[cfg(unix)]
pub fn limit_file_size(bytes: Option<u64>) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    // SAFETY: ignoring a signal installs no handler. By default this one ends the process.
    #[allow(unsafe_code)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    let maximum = getrlimit(Resource::Fsize).maximum;
    setrlimit(Resource::Fsize, Rlimit { current: bytes.or(maximum), maximum }).unwrap();
}

#[track_caller]
pub fn assert_mentions(error: impl Display, cause: impl Display) {
    let (error, cause) = (error.to_string(), cause.to_string());
    assert!(error.contains(&cause), "{error:?} does not mention {cause:?}");
}
