//! What all Unix systems share.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::SocketAddr;
use std::path::Path;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use socket2::{SockRef, Type};

pub(super) const IS_LINUX: bool = cfg!(any(target_os = "linux", target_os = "android"));

/// A read also stops at an urgent byte, which only Linux's poller reports.
pub const SHORT_READ_DRAINS: bool = IS_LINUX;

#[cfg(any(target_os = "linux", target_os = "android"))]
const READS: Interest = Interest::READABLE.add(Interest::PRIORITY);
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const READS: Interest = Interest::READABLE;

pub const CONNECT_NEEDS_EVENT: bool = false;

/// What can be registered for readiness.
pub trait Resource: AsFd {}

impl<T: AsFd> Resource for T {}

pub struct Pollable<T>(T);

impl<T: Resource> Pollable<T> {
    pub fn new(resource: T) -> Self {
        Pollable(resource)
    }

    pub fn get(&self) -> &T {
        &self.0
    }

    pub fn into_inner(self) -> T {
        self.0
    }

    /// Returns whether events will come. None do for a device like `/dev/null`, nor on macOS for a
    /// named FIFO.
    pub fn register(&self, registry: &Registry, token: Token) -> io::Result<bool> {
        if misses_hangup(self.0.as_fd()) {
            return Ok(false);
        }
        let interest = READS | Interest::WRITABLE;
        match registry.register(&mut SourceFd(&self.0.as_fd().as_raw_fd()), token, interest) {
            Err(error) if is_unpollable(&error) => Ok(false),
            result => result.map(|()| true),
        }
    }

    pub fn deregister(&self, registry: &Registry) -> io::Result<()> {
        registry.deregister(&mut SourceFd(&self.0.as_fd().as_raw_fd()))
    }
}

pub fn is_resource_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM))
}

/// Whether neither the poller nor poll(2) would report that the other end of `fd` has closed. XNU
/// reports a named FIFO only while it holds bytes or has room. Its select(2) does see the end.
pub fn misses_hangup(fd: std::os::fd::BorrowedFd<'_>) -> bool {
    // XNU gives an unnamed pipe the same file type, but no device.
    cfg!(target_vendor = "apple")
        && rustix::fs::fstat(fd).is_ok_and(|stat| {
            rustix::fs::FileType::from_raw_mode(stat.st_mode).is_fifo() && stat.st_dev != 0
        })
}

/// Whether a datagram was refused because its Unix socket is full. Linux would block instead.
pub fn is_receiver_full(error: &io::Error) -> bool {
    !IS_LINUX && error.raw_os_error() == Some(libc::ENOBUFS)
}

/// Linux gives a new connection's network error as `accept`'s own; see accept(2).
pub fn is_lost_connection(listener: &impl Resource, error: &io::Error) -> bool {
    match error.raw_os_error() {
        Some(libc::ECONNABORTED | libc::ECONNRESET | libc::ETIMEDOUT) => true,
        Some(libc::EPROTO | libc::ENOPROTOOPT) => true,
        Some(libc::ENETDOWN | libc::ENETUNREACH | libc::EHOSTDOWN | libc::EHOSTUNREACH) => true,
        #[cfg(any(target_os = "linux", target_os = "android"))]
        Some(libc::ENONET) => true,
        // A socket that can never accept gives this error too, so the socket's type decides.
        Some(libc::EOPNOTSUPP) => SockRef::from(listener).r#type().is_ok_and(|t| t == Type::STREAM),
        _ => false,
    }
}

/// Whether a failure to register means that the poller does not take that sort of file.
pub(super) fn is_unpollable(error: &io::Error) -> bool {
    let refusals: &[_] = if IS_LINUX { &[libc::EPERM] } else { &[libc::EINVAL, libc::ENODEV] };
    error.raw_os_error().is_some_and(|code| refusals.contains(&code))
}

/// Writes to a socket with `MSG_NOSIGNAL`, since `write` and `writev` raise `SIGPIPE` if the peer
/// has gone.
pub fn send(socket: &impl Resource, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
    let socket = SockRef::from(socket);
    match buffers {
        // `send` is quicker than `sendmsg`.
        [buffer] => socket.send_with_flags(buffer, libc::MSG_NOSIGNAL),
        buffers => socket.send_vectored_with_flags(buffers, libc::MSG_NOSIGNAL),
    }
}

/// Opens a file without blocking. A plain `open` waits for a FIFO's other end or a serial line's
/// carrier, and may acquire a controlling terminal. The file stays non-blocking, which regular
/// files ignore.
pub fn open_at_once(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Tries to lock the file, and returns whether another writer holds the lock. On a file system
/// without locks this is false.
pub fn is_locked_elsewhere(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

#[inline]
pub fn receive_datagram<Sender>(
    buffer: &mut [u8],
    _is_connected: impl Fn() -> bool,
    mut receive: impl FnMut(&mut [u8]) -> io::Result<(usize, Sender)>,
) -> io::Result<(usize, Sender)> {
    receive(buffer)
}

/// On Linux, a path that starts with NUL is a name in the abstract namespace.
pub fn unix_address(path: &Path) -> io::Result<SocketAddr> {
    #[cfg(target_os = "android")]
    use std::os::android::net::SocketAddrExt;
    #[cfg(target_os = "linux")]
    use std::os::linux::net::SocketAddrExt;

    match path.as_os_str().as_encoded_bytes() {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        [0, name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(path),
    }
}
