//! The standard streams on Unix. They are used without blocking, but their descriptors stay in blocking
//! mode, since other programs share that flag.

use std::fs::{File, OpenOptions};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustix::event::PollFlags;
use rustix::fs::FileType;
use rustix::net::RecvFlags;

use super::descriptor::check_ready;
use crate::JoinHandle;
use crate::core::context;
use crate::reactor::{Direction, Source};
use crate::remote::OffLoop;
use crate::sched::coop;
use crate::sys::descriptor;
use crate::task::join;

/// A file is read and written on the loop's thread, so one call must stay brief.
const LARGEST_TRANSFER: usize = 64 * 1024;
/// POSIX's least `PIPE_BUF`. A pipe that is ready has room for this much on every system.
const LARGEST_BLOCKING_WRITE: usize = 512;

pub type Reader = Stream;
pub type Writer = Stream;

pub fn reader() -> io::Result<Reader> {
    Stream::new(io::stdin(), File::options().read(true))
}

pub fn writer(stream: impl AsFd) -> io::Result<Writer> {
    Stream::new(stream, File::options().write(true))
}

pub struct Stream {
    /// The original descriptor is watched, since a FIFO that is reopened after its writer left
    /// never reports its end.
    watched: Watched,
    file_type: FileType,
    /// A terminal or pipe, opened again as non-blocking. Another process may use the stream just after
    /// it was found ready.
    reopened: Option<File>,
}

impl Stream {
    fn new(stream: impl AsFd, access: &mut OpenOptions) -> io::Result<Stream> {
        // The descriptor is duplicated, since a loop can register each number only once.
        let fd = stream.as_fd().try_clone_to_owned()?;
        let file_type = descriptor::file_type(fd.as_fd())?;
        let reopened = descriptor::reopen(fd.as_fd(), access)?;
        Ok(Stream { watched: Watched { source: Source::new(fd), wait: None }, file_type, reopened })
    }

    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let limit = buffer.len().min(LARGEST_TRANSFER);
        self.watched.poll_io(cx, Direction::Read, |input| {
            // Checking first also keeps a background job from being stopped while there is no input.
            let has_input = check_ready(input.as_fd(), PollFlags::IN)?.contains(PollFlags::IN);
            let buffer = &mut buffer[..limit];
            let result = match (&self.reopened, self.file_type) {
                (Some(file), _) => rustix::io::read(file, buffer),
                (_, FileType::Socket) => {
                    rustix::net::recv(input, buffer, RecvFlags::DONTWAIT).map(|(count, _)| count)
                }
                _ => rustix::io::read(input, buffer),
            };
            match result {
                // Another process is reading the terminal. No event reports what it leaves, so the
                // read is retried.
                Err(rustix::io::Errno::AGAIN) if has_input => Err(ErrorKind::Interrupted.into()),
                result => Ok(result?),
            }
        })
    }

    pub fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.watched.poll_io(cx, Direction::Write, |output| {
            let (output, limit) = match (&self.reopened, self.file_type) {
                (Some(file), _) => (file.as_fd(), LARGEST_TRANSFER),
                (_, FileType::RegularFile) => (output.as_fd(), LARGEST_TRANSFER),
                // Anything else may block, so it gets one small write each time that it is ready.
                _ => {
                    check_ready(output.as_fd(), PollFlags::OUT)?;
                    (output.as_fd(), LARGEST_BLOCKING_WRITE)
                }
            };
            Ok(rustix::io::write(output, &bytes[..bytes.len().min(limit)])?)
        })
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        coop::poll_no_op(cx, Ok(()))
    }
}

struct Watched {
    source: Source<OwnedFd>,
    /// The task that waits for the stream on behalf of offloaded code, which has no poller.
    wait: Option<JoinHandle<io::Result<()>>>,
}

impl Watched {
    /// Tries `operation` before binding to a loop. A stream that is ready, as a file always is,
    /// therefore works outside any loop.
    fn poll_io<R>(
        &mut self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&OwnedFd) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let off_loop = ready!(context::try_with(|core| match core {
            Some(core) => coop::poll_proceed(core, cx).map(|()| None),
            None => Poll::Ready(OffLoop::current()),
        }));
        loop {
            match operation(self.source.get_ref()) {
                Err(error)
                    if [ErrorKind::WouldBlock, ErrorKind::Interrupted].contains(&error.kind()) => {}
                result => return Poll::Ready(result),
            }
            let Some(off_loop) = &off_loop else {
                context::try_with(|core| core.map(coop::refund));
                return self.source.poll_io(cx, direction, operation);
            };
            let wait = match &mut self.wait {
                Some(wait) => wait,
                None => self.wait.insert(wait_in(
                    off_loop,
                    self.source.get_ref().try_clone()?,
                    direction,
                )),
            };
            let waited = ready!(Pin::new(wait).poll(cx));
            self.wait = None;
            waited.map_err(io::Error::other)??;
        }
    }
}

/// Has the loop of offloaded code wait until `fd` is ready.
fn wait_in(off_loop: &OffLoop, fd: OwnedFd, direction: Direction) -> JoinHandle<io::Result<()>> {
    let flags = match direction {
        Direction::Read => PollFlags::IN,
        Direction::Write => PollFlags::OUT,
    };
    let source = Source::new(fd);
    let ready = poll_fn(move |cx| {
        source.poll_io(cx, direction, |fd| check_ready(fd.as_fd(), flags).map(drop))
    });
    let wait =
        join::spawn_by_command(&off_loop.remote, off_loop.priority, Location::caller(), ready);
    // The read or write may be given up while the stream is kept.
    wait.set_keep_alive(false);
    wait.abort_on_drop()
}
