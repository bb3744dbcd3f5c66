//! What all Unix systems share.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

pub const SHORT_READ_DRAINS: bool = true;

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

    pub fn register(&self, registry: &Registry, token: Token) -> io::Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        registry.register(&mut SourceFd(&self.0.as_fd().as_raw_fd()), token, interest)
    }

    pub fn deregister(&self, registry: &Registry) -> io::Result<()> {
        registry.deregister(&mut SourceFd(&self.0.as_fd().as_raw_fd()))
    }
}

pub fn is_resource_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM))
}

/// Whether the process has neither a handler for `signal` nor an order to ignore it.
#[allow(unsafe_code)]
pub fn has_default_action(signal: libc::c_int) -> bool {
    let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only writes the current one to `action`, which is valid for
    // that, and which was all zeroes, itself a valid `sigaction`.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_DFL
    }
}
