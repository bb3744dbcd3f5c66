//! A file that is read and written through the pool.

use std::fs::{self, Metadata, OpenOptions};
use std::future::poll_fn;
use std::io::{self, IoSlice, SeekFrom};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use futures_io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

use super::open_file::{OpenFile, RELEASED};
use super::order;
use super::owner::{Owner, closed};
use super::pace::Pace;
use super::reader::{MAX_TRIES, Reader};
use super::{change, change_path, read_path, unreported, writer};
use crate::blocking::{self, Job, JobKind};
use crate::core::errors::Unreported;
use crate::io::Operation;
use crate::util::explain::explain;

/// An open file, with the futures-io traits. It is buffered both ways, in bounded memory.
///
/// It yields when [`should_yield`](crate::scheduler::should_yield) is true, so a loop over its lines
/// needs no yield of its own. While operations are quick, it asks at every 16th. Reading, writing
/// and seeking are cancel safe.
///
/// A write returns once its bytes are accepted. They reach the file with no further call, and every
/// later operation of this module sees them, even if the `File` is dropped first. Dropping the loop
/// waits for them. Before other code looks at the file, call `flush`.
///
/// `Ok` from `flush`, `close` or a sync means that every accepted byte is in the file. If a write
/// fails, a later call gives the error, and the calls after that first try the unwritten bytes again.
/// An error that no call gives goes to the error hook, as
/// [`LoopError::UnreportedIo`](crate::LoopError::UnreportedIo). `close` closes the descriptor even
/// if it fails, though an [`Operation`] made before that keeps it open until it ends.
///
/// To give up unwritten bytes, close or drop the file. Dropping a flushed file closes the descriptor,
/// after waiting up to 50 ms for a read that is under way. An unfinished sync or `set_len` keeps it open.
///
/// In append mode a write is accepted whole, however long, and goes to the system in one call. So other
/// writers cannot tear it where they could not tear std's.
///
/// A change through this module discards what was read ahead. Another program's change to bytes that
/// are already buffered shows after a seek, as with a `BufReader`. The end of the file is never buffered,
/// and a cancelled read's bytes are read again if the file's length or time of change has moved.
///
/// On a pipe or a device, reads and writes are independent, and only the writes of one `File` and its
/// clones are ordered. A waiting read takes up a pool thread, so on Unix prefer `io::Descriptor`.
///
/// ```
/// use frameloop::fs::File;
/// use futures_lite::{AsyncBufReadExt, StreamExt};
///
/// frameloop::block_on(async {
///     let mut lines = File::open("Cargo.toml").await?.lines();
///     while let Some(line) = lines.try_next().await? {
///         println!("{line}");
///     }
///     std::io::Result::Ok(())
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Panics
///
/// If it is polled outside both a loop and an offloaded future, or asked for its descriptor after
/// `close`.
pub struct File {
    /// This comes before `owner`, so that a drop stops a read before it waits for one.
    reader: Reader,
    /// This is `None` once the file is closed.
    owner: Option<Owner>,
    /// Where this handle's last write ends in the backlog.
    mark: u64,
    /// The job that makes the file's queued changes, while a seek to the end waits for it.
    seek_job: Option<Job<()>>,
    /// How many such jobs that seek has waited for already.
    seek_tries: u8,
    /// The job that closes the descriptor, and then gives the outcome of the last flush.
    closing: Option<Job<Written>>,
    /// Whether `close` gave up on bytes that could not be written.
    has_lost_bytes: bool,
    /// Whether `poll_fill_buf` has just returned, so that a second poll must return at once.
    has_just_filled: bool,
    pace: Pace,
}

/// The outcome of a change to a file. A failure that no caller takes goes to the error hook.
type Written = Result<(), Unreported<io::Error>>;

/// Work that follows the changes below the number that it is passed. It gives `None` if a write that
/// was accepted before has failed.
type CheckedWrite = Box<dyn FnOnce(u64) -> Option<Written> + Send>;

impl File {
    /// Opens a file for reading.
    pub fn open(path: impl AsRef<Path>) -> Operation<'static, File> {
        read_path("open", path.as_ref(), |path| {
            Ok(File::new(OpenFile::new(fs::File::open(path)?, Some(path.to_owned()))))
        })
    }

    /// Opens a file for writing. It is created if need be, and emptied if not.
    pub fn create(path: impl AsRef<Path>) -> Operation<'static, File> {
        File::open_with(path, OpenOptions::new().write(true).create(true).truncate(true))
    }

    /// Opens a file in any other way, such as for appending.
    pub fn open_with(path: impl AsRef<Path>, options: &OpenOptions) -> Operation<'static, File> {
        let (path, options) = (path.as_ref().to_owned(), options.clone());
        Operation::new(change_path(path, move |path, is_stream| {
            if is_stream {
                // Opening a pipe changes nothing, and may wait for ever for the other end.
                blocking::let_exit_go_ahead();
            }
            let file =
                options.open(path).map_err(|error| explain("open", path.display(), error))?;
            Ok(File::new(OpenFile::new(file, Some(path.to_owned()))))
        }))
    }

    /// Takes a file that is open already. Its errors cannot name a path.
    pub fn from_std(file: fs::File) -> File {
        File::new(OpenFile::new(file, None))
    }

    fn new(open: OpenFile) -> File {
        File {
            reader: Reader::default(),
            mark: open.backlog.mark(),
            owner: Some(Owner::new(open)),
            seek_job: None,
            seek_tries: 0,
            closing: None,
            has_lost_bytes: false,
            has_just_filled: false,
            pace: Pace::new(),
        }
    }

    /// Flushes the file and gives it back as std's, with its cursor where this one's was. What was
    /// read ahead from a pipe or a device is lost.
    pub fn into_std(mut self) -> Operation<'static, fs::File> {
        Operation::new(async move {
            let owner = self.owner.take().ok_or_else(closed)?;
            let mark = owner.open.backlog.mark();
            poll_fn(|cx| writer::poll_written(&owner.open, cx, mark)).await?;
            owner.open.release_cursor()?;
            drop(self);
            // An operation that is still awaited keeps the first descriptor.
            Arc::try_unwrap(Job::start(JobKind::Read, || owner.finish()).await)
                .map_or_else(|open| open.file.try_clone(), |open| Ok(open.file))
        })
    }

    /// Makes a second handle with a descriptor of its own. As with std's, the two share one cursor.
    pub fn try_clone(&self) -> Operation<'static, File> {
        Operation::ready(self.owner().and_then(|owner| owner.open.try_clone()).map(File::new))
    }

    /// Reads `length` bytes from `offset`, or fewer if the file ends first. The cursor stays where
    /// it is, and any number of these may be under way at once.
    #[doc(alias = "pread")]
    pub fn read_at(&self, offset: u64, length: usize) -> Operation<'static, Vec<u8>> {
        // The buffer grows piece by piece, so that a length far beyond the file's costs nothing.
        const PIECE: usize = 1 << 20;
        self.after_writes("read", move |open| {
            let mut bytes = Vec::new();
            while bytes.len() < length {
                let filled = bytes.len();
                bytes.resize(length.min(filled + PIECE), 0);
                let at = offset.saturating_add(filled as u64);
                let count = open.read_at(&mut bytes[filled..], at)?;
                bytes.truncate(filled + count);
                if count == 0 {
                    break;
                }
            }
            Ok(bytes)
        })
    }

    /// Describes the file, as it is once the writes so far have reached it.
    pub fn metadata(&self) -> Operation<'static, Metadata> {
        self.after_writes("examine", |open| open.file.metadata())
    }

    /// Waits until the writes so far, and the file's metadata, are on the disk.
    #[doc(alias = "fsync")]
    pub fn sync_all(&self) -> Operation<'static, ()> {
        self.sync(fs::File::sync_all)
    }

    /// Like [`sync_all`](Self::sync_all), but only with the metadata that reading them back needs.
    #[doc(alias = "fdatasync")]
    pub fn sync_data(&self) -> Operation<'static, ()> {
        self.sync(fs::File::sync_data)
    }

    /// A sync counts as a write, since the system may report lost data only once. It is not queued
    /// as a change, so that no reader waits for the disk.
    fn sync(&self, sync: fn(&fs::File) -> io::Result<()>) -> Operation<'static, ()> {
        self.write_after_writes("sync", sync, |_, work| {
            let number = order::next_number();
            Job::start(JobKind::Write, move || work(number))
        })
    }

    /// Cuts the file to `length` bytes, or extends it with zeros, after the writes so far. The
    /// cursor stays where it is.
    #[doc(alias = "truncate")]
    pub fn set_len(&self, length: u64) -> Operation<'static, ()> {
        self.write_after_writes(
            "resize",
            move |file| file.set_len(length),
            |open, work| {
                let resized = change(&open.order.file, work);
                open.invalidate();
                resized
            },
        )
    }

    /// Like `after_writes`, for an `operation` that must not be lost. `start` gives it a job.
    fn write_after_writes(
        &self,
        verb: &'static str,
        operation: impl FnOnce(&fs::File) -> io::Result<()> + Send + 'static,
        start: fn(&OpenFile, CheckedWrite) -> Job<Option<Written>>,
    ) -> Operation<'static, ()> {
        let Some(owner) = self.owner.clone() else { return Operation::ready(Err(closed())) };
        Operation::new(async move {
            let open = owner.open;
            let (theirs, mark, unreported) = (open.clone(), open.backlog.mark(), unreported());
            writer::retry(&open, mark);
            let work = move |number| {
                theirs.order.catch_up(number);
                let outcome = theirs.backlog.has_written(mark).then(|| operation(&theirs.file))?;
                Some(outcome.map_err(|error| unreported(theirs.explain(verb, error))))
            };
            let outcome = start(&open, Box::new(work)).await;
            outcome.ok_or_else(|| open.backlog.failure())?.map_err(Unreported::take)
        })
    }

    /// Calls `operation` on the pool, unless a write that was accepted before has failed.
    fn after_writes<T: Send + 'static>(
        &self,
        verb: &'static str,
        operation: impl FnOnce(&OpenFile) -> io::Result<T> + Send + 'static,
    ) -> Operation<'static, T> {
        let Some(owner) = self.owner.clone() else { return Operation::ready(Err(closed())) };
        Operation::new(async move {
            let mark = owner.open.backlog.read_mark();
            writer::retry(&owner.open, mark);
            let access = owner.access();
            let outcome = Job::start(JobKind::Read, move || {
                access.catch_up();
                access.with(|open| {
                    let outcome = open.backlog.has_written(mark).then(|| operation(open));
                    outcome.transpose().map_err(|error| open.explain(verb, error))
                })
            });
            outcome.await?.ok_or_else(|| owner.open.backlog.failure())
        })
    }

    fn owner(&self) -> io::Result<&Owner> {
        self.owner.as_ref().ok_or_else(closed)
    }

    /// The system's file, with its cursor brought up to date.
    fn descriptor(&self) -> &fs::File {
        let owner = self.owner.as_ref().expect("frameloop: a closed `File` has no descriptor");
        // If the system refuses the position, the next write or seek meets the same error.
        let _ = owner.open.release_cursor();
        &owner.open.file
    }
}

impl Drop for File {
    /// Restores the system's cursor, since another descriptor may share it, as a child process's
    /// does.
    fn drop(&mut self) {
        if let Some(owner) = &self.owner {
            let _ = owner.open.release_cursor();
        }
    }
}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let File { owner, reader, pace, has_just_filled, .. } = self.get_mut();
        ready!(pace.poll_turn(cx));
        let owner = owner.as_ref().ok_or_else(closed)?;
        if into.is_empty() {
            return Poll::Ready(Ok(0));
        }
        *has_just_filled = false;
        loop {
            let start = match reader.buffered_position(&owner.open) {
                Some(position) => position,
                None => ready!(reader.poll_fill(owner, cx, into.len()))?,
            };
            let count = io::Read::read(&mut reader.bytes_from(start), into)?;
            // A clone on another thread may have taken these bytes first.
            let end = start + count as u64;
            if owner.open.position().compare_exchange(start, end, Relaxed, Relaxed).is_ok() {
                return Poll::Ready(Ok(count));
            }
        }
    }
}

impl AsyncBufRead for File {
    #[inline]
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let File { owner, reader, pace, has_just_filled, .. } = self.get_mut();
        // futures-lite polls twice for one result, and panics unless the second poll is ready too.
        let must_be_ready = mem::take(has_just_filled);
        if !must_be_ready {
            ready!(pace.poll_turn(cx));
        }
        let owner = owner.as_ref().ok_or_else(closed)?;
        let start = match reader.buffered_position(&owner.open) {
            Some(position) => position,
            None if must_be_ready => reader.fill_here(owner)?,
            None => ready!(reader.poll_fill(owner, cx, 0))?,
        };
        *has_just_filled = !must_be_ready;
        Poll::Ready(Ok(reader.bytes_from(start)))
    }

    #[inline]
    fn consume(mut self: Pin<&mut Self>, count: usize) {
        self.has_just_filled = false;
        let Some(Owner { open, .. }) = &self.owner else { return };
        let position = open.position();
        if !self.reader.consume(position, count) && position.load(Relaxed) == RELEASED {
            retake_cursor(open);
            self.reader.consume(position, count);
        }
    }
}

/// Takes the cursor back, since asking for the descriptor or dropping a clone may release it
/// between `fill_buf` and `consume`.
#[cold]
fn retake_cursor(open: &OpenFile) {
    if open.backlog.has_written(open.backlog.read_mark()) {
        // If the system refuses, the next read meets the same error.
        let _ = open.take_cursor();
    }
}

impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.has_just_filled = false;
        ready!(self.pace.poll_turn(cx));
        let (count, mark) = ready!(writer::poll_accept(&self.owner()?.open, cx, buffers))?;
        self.mark = mark;
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.pace.poll_turn(cx));
        match &self.owner {
            Some(owner) => writer::poll_written(&owner.open, cx, self.mark),
            None if self.has_lost_bytes => {
                Poll::Ready(Err(io::Error::other("the file was closed after a write had failed")))
            }
            None => Poll::Ready(Ok(())),
        }
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.owner.is_some() {
            let flushed = ready!(self.as_mut().poll_flush(cx)).map_err(unreported());
            (self.has_lost_bytes, self.reader) = (flushed.is_err(), Reader::default());
            let owner = self.owner.take().ok_or_else(closed)?;
            let _ = owner.open.release_cursor();
            self.closing = Some(Job::start(JobKind::Write, move || {
                drop(owner.finish());
                flushed
            }));
        }
        let Some(closing) = &mut self.closing else { return self.poll_flush(cx) };
        let flushed = ready!(Pin::new(closing).poll(cx));
        self.closing = None;
        Poll::Ready(flushed.map_err(Unreported::take))
    }
}

/// A seek moves the cursor only in the poll that returns, so giving one up changes nothing.
impl AsyncSeek for File {
    fn poll_seek(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut target: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        let File { owner, reader, seek_job: job, seek_tries: tries, has_just_filled, pace, .. } =
            self.get_mut();
        ready!(pace.poll_turn(cx));
        let owner = owner.as_ref().ok_or_else(closed)?;
        let open = &owner.open;
        ready!(writer::poll_written(open, cx, open.backlog.read_mark()))?;
        while matches!(target, SeekFrom::End(_)) && open.order.has_changes() {
            let access = owner.access();
            if *tries == MAX_TRIES {
                access.catch_up();
                break;
            }
            let start = || Job::start(JobKind::Read, move || access.catch_up());
            ready!(Pin::new(job.get_or_insert_with(start)).poll(cx));
            (*job, *tries) = (None, *tries + 1);
        }
        (*job, *tries) = (None, 0);
        if let (SeekFrom::Current(by), true) = (&mut target, open.is_stream) {
            *by = by.saturating_sub(reader.bytes_from(open.position().load(Relaxed)).len() as i64);
        }
        open.release_cursor()?;
        let position = open.seek(target)?;
        reader.discard();
        *has_just_filled = false;
        Poll::Ready(Ok(position))
    }
}

/// Accepted writes may not have reached the file yet, so flush before using the descriptor.
#[cfg(unix)]
impl std::os::fd::AsFd for File {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.descriptor().as_fd()
    }
}

#[cfg(unix)]
impl std::os::fd::AsRawFd for File {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.descriptor().as_raw_fd()
    }
}

/// Accepted writes may not have reached the file yet, so flush before using the handle.
#[cfg(windows)]
impl std::os::windows::io::AsHandle for File {
    fn as_handle(&self) -> std::os::windows::io::BorrowedHandle<'_> {
        self.descriptor().as_handle()
    }
}

#[cfg(windows)]
impl std::os::windows::io::AsRawHandle for File {
    fn as_raw_handle(&self) -> std::os::windows::io::RawHandle {
        self.descriptor().as_raw_handle()
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.owner.as_ref().and_then(|owner| owner.open.path.as_ref());
        f.debug_struct("File").field("path", &path).finish_non_exhaustive()
    }
}
