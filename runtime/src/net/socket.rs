//! What the kinds of socket share.

use std::io;

/// Gives a socket, which is a `Source` in a tuple, its `Debug` and on Unix its descriptor.
macro_rules! socket_traits {
    ($socket:ty) => {
        impl std::fmt::Debug for $socket {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(&*self.0.get(), f)
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsFd for $socket {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.0.get_ref().as_fd()
            }
        }
    };
}

pub(super) use socket_traits;

/// A read into one buffer goes through `recv`, which is quicker than `readv`.
pub(super) fn read_into(
    mut stream: impl io::Read,
    buffers: &mut [io::IoSliceMut<'_>],
) -> io::Result<usize> {
    match buffers {
        [buffer] => stream.read(buffer),
        _ => stream.read_vectored(buffers),
    }
}

/// Ignores `NotConnected` from a shutdown, since a peer that has gone needs no notice.
pub(super) fn unless_disconnected(shutdown: io::Result<()>) -> io::Result<()> {
    match shutdown {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
        result => result,
    }
}
