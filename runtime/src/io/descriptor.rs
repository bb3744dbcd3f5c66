//! Readiness for any Unix descriptor.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd};
use std::task::{Context, Poll};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::net::Shutdown;

use super::{Operation, ReadHalf, WriteHalf, split, stream_traits};
use crate::reactor::{Connection, Direction, Source};
use crate::sys::{self, descriptor};
use crate::virtual_time::peers::Ends;

/// Anything with a descriptor that can be waited for: a pipe, a terminal, inotify, a device.
///
/// It reads and writes the descriptor directly, past any buffer in `T`. Every operation on it is
/// cancel safe. A device that cannot be waited for, such as `/dev/null`, is tried at once,
/// and every 10 ms for as long as it would block.
///
/// On a socket, `close` shuts down writing and no write raises `SIGPIPE`. A write to a pipe that has no
/// reader does raise it, which a Rust program ignores unless it has asked otherwise.
///
/// ```
/// use std::io::Write;
///
/// use frameloop::io::Descriptor;
/// use futures_lite::AsyncReadExt;
///
/// let (reader, mut writer) = std::io::pipe()?;
/// std::thread::spawn(move || writer.write_all(b"hello"));
/// let mut text = String::new();
/// frameloop::block_on(Descriptor::new(reader)?.read_to_string(&mut text))?;
/// assert_eq!(text, "hello");
/// # Ok::<(), std::io::Error>(())
/// ```
#[doc(alias = "AsyncFd", alias = "Async")]
pub struct Descriptor<T: AsFd> {
    source: Source<T>,
    is_socket: bool,
}

impl<T: AsFd> Descriptor<T> {
    /// Takes `inner` and makes it non-blocking.
    ///
    /// That also affects every duplicate of the descriptor, and a terminal's standard input and
    /// output are usually duplicates. For standard input, use [`stdin`](super::stdin()).
    ///
    /// # Errors
    ///
    /// With `InvalidInput` for a regular file, a directory or a disk, which has no readiness: use
    /// [`fs`](crate::fs) for those. Linux's files that do have it, such as `/proc/self/mounts` and
    /// those in `/sys`, are taken.
    pub fn new(inner: T) -> io::Result<Self> {
        let file_type = descriptor::file_type(inner.as_fd())?;
        let is_storage = match file_type {
            FileType::RegularFile => !descriptor::reports_events(inner.as_fd())?,
            FileType::Directory | FileType::BlockDevice => true,
            _ => false,
        };
        if is_storage {
            let cause = "a regular file, directory or disk has no readiness; use `frameloop::fs`";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        rustix::io::ioctl_fionbio(&inner, true)?;
        let source = Source::connected(inner, Connection::Known(Ends::default()));
        Ok(Descriptor { source, is_socket: file_type == FileType::Socket })
    }

    /// What it was made from.
    pub fn get_ref(&self) -> &T {
        self.source.get_ref()
    }

    /// Stops watching, and gives back what it was made from, still non-blocking.
    pub fn into_inner(self) -> T {
        self.source.into_inner()
    }

    /// Splits it, for two tasks to read and write at once.
    pub fn split(self) -> (ReadHalf<Self>, WriteHalf<Self>) {
        split(self, Self::end_writes)
    }

    /// [`read_with`](Self::read_with), for a closure or a `T` that is not `Send`. Await it through
    /// [`poll_fn`].
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.source.poll_io(cx, Direction::Read, read)
    }

    /// [`write_with`](Self::write_with), for a closure or a `T` that is not `Send`.
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.source.poll_io(cx, Direction::Write, write)
    }

    fn try_read(
        &self,
        cx: &Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        self.source.poll_io(cx, Direction::Read, |inner| Ok(rustix::io::readv(inner, buffers)?))
    }

    fn try_write(&self, cx: &Context<'_>, buffers: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        self.source.poll_io(cx, Direction::Write, |inner| match self.is_socket {
            true => sys::send(inner, buffers),
            false => Ok(rustix::io::writev(inner, buffers)?),
        })
    }

    /// Shuts down writing on a connected socket. A pipe needs nothing, since its reader sees the
    /// end when it is dropped.
    fn end_writes(&self) -> io::Result<()> {
        match rustix::net::shutdown(self, Shutdown::Write) {
            Err(Errno::NOTSOCK | Errno::NOTCONN | Errno::OPNOTSUPP) => Ok(()),
            result => Ok(result?),
        }
    }
}

impl<T: AsFd + Send + Sync> Descriptor<T> {
    /// Waits until a read would not block.
    pub fn readable(&self) -> Operation<'_, ()> {
        self.read_with(|inner| check_ready(inner.as_fd(), PollFlags::IN).map(drop))
    }

    /// Waits until a write would not block.
    pub fn writable(&self) -> Operation<'_, ()> {
        self.write_with(|inner| check_ready(inner.as_fd(), PollFlags::OUT).map(drop))
    }

    /// Calls `read` whenever there may be something to read, until it gives anything other than a
    /// `WouldBlock` error.
    pub fn read_with<'a, R>(
        &'a self,
        mut read: impl FnMut(&T) -> io::Result<R> + Send + 'a,
    ) -> Operation<'a, R> {
        Operation::new(poll_fn(move |cx| self.poll_read_with(cx, &mut read)))
    }

    /// Like [`read_with`](Self::read_with), for writing.
    pub fn write_with<'a, R>(
        &'a self,
        mut write: impl FnMut(&T) -> io::Result<R> + Send + 'a,
    ) -> Operation<'a, R> {
        Operation::new(poll_fn(move |cx| self.poll_write_with(cx, &mut write)))
    }
}

/// Asks the system whether `fd` is ready, since the poller reports only changes. Fails with
/// `WouldBlock` if it is not.
pub(super) fn check_ready(fd: BorrowedFd<'_>, flags: PollFlags) -> io::Result<PollFlags> {
    let select = || match descriptor::select_now(fd, flags)? {
        true => Ok(flags),
        false => Err(io::ErrorKind::WouldBlock.into()),
    };
    if sys::misses_hangup(fd) {
        return select();
    }
    let mut fds = [PollFd::from_borrowed_fd(fd, flags)];
    match rustix::event::poll(&mut fds, Some(&Timespec::default()))? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        // macOS reports `POLLNVAL` for some valid devices, such as `/dev/tty`.
        _ if fds[0].revents() == PollFlags::NVAL => select(),
        _ => Ok(fds[0].revents()),
    }
}

stream_traits!([T: AsFd] Descriptor<T>);

impl<T: AsFd> AsFd for Descriptor<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get_ref().as_fd()
    }
}

impl<T: AsFd + fmt::Debug> fmt::Debug for Descriptor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Descriptor").field(self.get_ref()).finish()
    }
}
