//! What is particular to Windows.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IoSlice, Write};
use std::ops::Deref;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use mio::{Interest, Registry, Token};
use parking_lot::RwLock;
use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::LockFile;

pub use super::winsock::receive_datagram;

/// `getpeername` succeeds during the handshake.
pub const CONNECT_NEEDS_EVENT: bool = true;

/// mio asks for the next event only once an operation has failed with `WouldBlock`.
pub const SHORT_READ_DRAINS: bool = false;

/// What can be registered for readiness.
pub trait Resource: mio::event::Source {}

impl<T: mio::event::Source> Resource for T {}

/// mio keeps a socket's registration inside the socket here, so registering needs it mutable.
pub struct Pollable<T>(RwLock<T>);

impl<T: Resource> Pollable<T> {
    pub fn new(resource: T) -> Self {
        Pollable(RwLock::new(resource))
    }

    pub fn get(&self) -> impl Deref<Target = T> {
        self.0.read()
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }

    pub fn register(&self, registry: &Registry, token: Token) -> io::Result<bool> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        registry.register(&mut *self.0.write(), token, interest).map(|()| true)
    }

    pub fn deregister(&self, registry: &Registry) -> io::Result<()> {
        registry.deregister(&mut *self.0.write())
    }
}

pub fn is_resource_shortage(error: &io::Error) -> bool {
    const WSAEMFILE: i32 = 10024;
    const WSAENOBUFS: i32 = 10055;
    matches!(error.raw_os_error(), Some(WSAEMFILE | WSAENOBUFS))
}

pub fn is_lost_connection(_listener: &impl Resource, error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset)
}

pub fn send(mut socket: impl Write, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
    socket.write_vectored(buffers)
}

pub fn open_at_once(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

/// Tries to lock the file, and returns whether another writer holds the lock. A Windows lock also
/// keeps readers out, so it covers one byte far beyond the file's end.
#[allow(unsafe_code)]
pub fn is_locked_elsewhere(file: &File) -> bool {
    // SAFETY: the handle is open.
    let is_locked = unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) } != 0;
    !is_locked && io::Error::last_os_error().raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32)
}
