//! A file that is read, written and sought through the pool.

use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use futures_io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

use super::open_file::OpenFile;
use super::pace::Pace;
use super::read_buffer::{ReadBuffer, USUAL_PIECE, uninterrupted};
use crate::blocking::{Job, unblock};
use crate::core::context;
use crate::ground::explain::explain;
use crate::io::Operation;

/// An open file, with the futures-io traits. It is buffered both ways, in bounded memory.
///
/// It yields when [`should_yield`](crate::scheduler::should_yield) is true, so a loop over its lines
/// needs no yield of its own. While operations are quick, it asks at every 16th. Reading and writing
/// are cancel safe.
///
/// A write returns once its bytes are queued, and they reach the file with no further call. A
/// failure comes from a later write, `flush`, `close` or sync. If the file is dropped first, it goes
/// to the error hook as [`LoopError::UnreportedIo`](crate::LoopError::UnreportedIo). Dropping the
/// loop waits for queued writes.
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
/// If it is polled outside a loop.
pub struct File {
    open: Arc<OpenFile>,
    buffer: ReadBuffer,
    /// Whatever moves the cursor, apart from writes. It has the buffer meanwhile.
    step: Option<(Step, Job<Outcome>)>,
    /// Reads the piece after `buffer` while that is being used up.
    read_ahead: Option<Job<Outcome>>,
    spare: ReadBuffer,
    /// Whether a seek has been refused, as by a pipe. Then reads and writes have no cursor to share.
    is_stream: bool,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Read,
    Seek(SeekFrom),
}

/// With a read's count, or a seek's position.
type Outcome = (ReadBuffer, io::Result<u64>);

impl File {
    /// Opens a file for reading.
    pub fn open(path: impl AsRef<Path>) -> Operation<'static, File> {
        File::open_with(path, OpenOptions::new().read(true))
    }

    /// Opens a file for writing. It is created if need be, and emptied if not.
    pub fn create(path: impl AsRef<Path>) -> Operation<'static, File> {
        File::open_with(path, OpenOptions::new().write(true).create(true).truncate(true))
    }

    /// Opens a file in any other way, such as for appending.
    pub fn open_with(path: impl AsRef<Path>, options: &OpenOptions) -> Operation<'static, File> {
        let (path, options) = (path.as_ref().to_owned(), options.clone());
        Operation::new(unblock(move || {
            let file =
                options.open(&path).map_err(|error| explain("open", path.display(), error))?;
            Ok(File::new(OpenFile::new(file, Some(path))))
        }))
    }

    /// Takes a file that is open already. Its errors cannot name a path.
    pub fn from_std(file: fs::File) -> File {
        File::new(OpenFile::new(file, None))
    }

    fn new(open: OpenFile) -> File {
        let (open, (buffer, spare)) = (Arc::new(open), Default::default());
        File {
            open,
            buffer,
            step: None,
            read_ahead: None,
            spare,
            is_stream: false,
            pace: Pace::new(),
        }
    }

    /// Reads `length` bytes from `offset`, or fewer if the file ends first. The cursor stays where
    /// it is, and any number of these may be under way at once.
    #[doc(alias = "pread")]
    pub fn read_at(&self, offset: u64, length: usize) -> Operation<'static, Vec<u8>> {
        // So that a length far beyond the file's costs nothing.
        const PIECE: usize = 1 << 20;
        let open = self.open.clone();
        Operation::new(unblock(move || {
            let mut bytes = Vec::new();
            while bytes.len() < length {
                let filled = bytes.len();
                bytes.resize(length.min(filled + PIECE), 0);
                let at = offset.saturating_add(filled as u64);
                let count = uninterrupted(|| open.read_at(&mut bytes[filled..], at))?;
                bytes.truncate(filled + count);
                if count == 0 {
                    break;
                }
            }
            Ok(bytes)
        }))
    }

    /// Describes the file, as it is once the writes so far have reached it.
    pub fn metadata(&self) -> Operation<'static, Metadata> {
        let open = self.open.clone();
        Operation::new(unblock(move || open.in_order("examine", fs::File::metadata)))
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

    fn sync(&self, sync: fn(&fs::File) -> io::Result<()>) -> Operation<'static, ()> {
        let open = self.open.clone();
        Operation::new(async move {
            let theirs = open.clone();
            let synced = unblock(move || theirs.in_order("sync", sync)).await;
            open.take_failure().and(synced)
        })
    }

    /// Takes `step`, after any other that was left under way. `wanted` is how much to read.
    fn poll_step(
        &mut self,
        cx: &mut Context<'_>,
        step: Step,
        wanted: usize,
    ) -> Poll<io::Result<u64>> {
        ready!(self.poll_read_ahead(cx));
        loop {
            let (under_way, job) = self.step.get_or_insert_with(|| {
                (step, start(self.open.clone(), mem::take(&mut self.buffer), step, wanted))
            });
            let (is_ours, (buffer, result)) = (*under_way == step, ready!(Pin::new(job).poll(cx)));
            (self.buffer, self.step) = (buffer, None);
            if is_ours {
                return Poll::Ready(result);
            }
        }
    }

    #[inline]
    fn poll_fill(&mut self, cx: &mut Context<'_>, wanted: usize) -> Poll<io::Result<&[u8]>> {
        if self.buffer.unread().is_empty() {
            ready!(self.poll_refill(cx, wanted))?;
        } else {
            ready!(self.pace.poll_turn(cx));
        }
        Poll::Ready(Ok(self.buffer.unread()))
    }

    fn poll_refill(&mut self, cx: &mut Context<'_>, wanted: usize) -> Poll<io::Result<()>> {
        ready!(self.pace.poll_turn(cx));
        ready!(self.poll_read_ahead(cx));
        if self.buffer.unread().is_empty() {
            ready!(self.poll_step(cx, Step::Read, wanted))?;
        }
        if self.buffer.is_full() {
            let spare = mem::take(&mut self.spare);
            self.read_ahead = Some(start(self.open.clone(), spare, Step::Read, USUAL_PIECE));
        }
        Poll::Ready(Ok(()))
    }

    /// Its failure is let go: the cursor has not moved, so the read that is wanted will meet it too.
    fn poll_read_ahead(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(job) = &mut self.read_ahead {
            (self.spare, _) = ready!(Pin::new(job).poll(cx));
            self.read_ahead = None;
            self.buffer.append(&mut self.spare);
        }
        Poll::Ready(())
    }
}

fn start(open: Arc<OpenFile>, mut buffer: ReadBuffer, step: Step, wanted: usize) -> Job<Outcome> {
    let work = move || {
        let result = match step {
            // A seek that failed has left what was read before it.
            Step::Read if !buffer.unread().is_empty() => Ok(0),
            Step::Read => open.in_order("read", |file| Ok(buffer.fill(file, wanted)? as u64)),
            Step::Seek(target) => open.in_order("seek in", |mut file| {
                let read_ahead = buffer.unread().len() as i64;
                let position = file.seek(match target {
                    SeekFrom::Current(by) => SeekFrom::Current(by.saturating_sub(read_ahead)),
                    fixed => fixed,
                })?;
                buffer.discard();
                Ok(position)
            }),
        };
        (buffer, result)
    };
    context::with("fs::File", |core| Job::start(core, work))
}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if into.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let this = self.get_mut();
        let count = io::Read::read(&mut ready!(this.poll_fill(cx, into.len()))?, into)?;
        this.buffer.consume(count);
        Poll::Ready(Ok(count))
    }
}

impl AsyncBufRead for File {
    #[inline]
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let this = self.get_mut();
        // A `fill_buf` may poll twice for one answer, and then both must be ready.
        if !mem::take(&mut this.buffer.is_offered) {
            ready!(this.poll_fill(cx, 0))?;
            this.buffer.is_offered = true;
        }
        Poll::Ready(Ok(this.buffer.unread()))
    }

    #[inline]
    fn consume(mut self: Pin<&mut Self>, count: usize) {
        self.buffer.consume(count);
    }
}

impl AsyncWrite for File {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let is_reading = self.step.is_some() || self.read_ahead.is_some();
        if !self.is_stream && (is_reading || !self.buffer.unread().is_empty()) {
            // The system's cursor is ahead of the reader's.
            match ready!(self.poll_step(cx, Step::Seek(SeekFrom::Current(0)), 0)) {
                Err(error) if error.kind() == io::ErrorKind::NotSeekable => self.is_stream = true,
                result => drop(result?),
            }
        }
        ready!(self.pace.poll_turn(cx));
        self.open.poll_queue(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.open.poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.open.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn poll_seek(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        self.poll_step(cx, Step::Seek(target), 0)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").field("path", &self.open.path()).finish_non_exhaustive()
    }
}
