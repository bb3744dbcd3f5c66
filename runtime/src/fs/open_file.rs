//! What a `File` shares with its jobs: the system's file, and the writes that have yet to reach it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fs, mem};

use parking_lot::Mutex;

use super::writes::{self, Unreported};
use crate::core::context;
use crate::ground::explain::explain;

/// A writer waits while this much is queued behind the piece that is being written.
const MOST_QUEUED: usize = 512 << 10;

pub struct OpenFile {
    file: fs::File,
    path: Option<PathBuf>,
    /// Held by the job that is using the file's cursor.
    cursor: Mutex<()>,
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    queued: Vec<u8>,
    /// Whether a job will see to `queued`, or is writing what it took from there.
    has_writer: bool,
    failure: Option<Unreported>,
    waiter: Option<Waker>,
}

impl Backlog {
    fn take_failure(&mut self) -> io::Result<()> {
        self.failure.as_mut().map_or(Ok(()), Unreported::take)
    }
}

/// For the loop's thread. These never block.
impl OpenFile {
    pub fn new(file: fs::File, path: Option<PathBuf>) -> OpenFile {
        OpenFile { file, path, cursor: Mutex::default(), backlog: Mutex::default() }
    }

    pub fn path(&self) -> Option<&PathBuf> {
        self.path.as_ref()
    }

    /// Queues some of `bytes`, or gives the failure of an earlier write.
    pub fn poll_queue(self: &Arc<Self>, cx: &Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        context::with("fs::File", |core| {
            let mut backlog = self.backlog.lock();
            backlog.take_failure()?;
            let count = bytes.len().min(MOST_QUEUED - backlog.queued.len());
            if count == 0 && !bytes.is_empty() {
                drop(backlog);
                return self.wait(cx, |backlog| backlog.queued.len() < MOST_QUEUED);
            }
            backlog.queued.extend_from_slice(&bytes[..count]);
            if !mem::replace(&mut backlog.has_writer, true) {
                backlog.failure = Some(Unreported::new(core));
                drop(backlog);
                let this = self.clone();
                drop(writes::start(core, move || this.write_until_idle()));
            }
            Poll::Ready(Ok(count))
        })
    }

    pub fn poll_flush(&self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        let mut backlog = self.backlog.lock();
        if backlog.has_writer {
            drop(backlog);
            return self.wait(cx, |backlog| !backlog.has_writer);
        }
        Poll::Ready(backlog.take_failure())
    }

    pub fn take_failure(&self) -> io::Result<()> {
        self.backlog.lock().take_failure()
    }

    fn wait<T>(&self, cx: &Context<'_>, is_over: impl FnOnce(&Backlog) -> bool) -> Poll<T> {
        let waker = cx.waker().clone();
        let mut backlog = self.backlog.lock();
        let (_old, is_over) = (backlog.waiter.replace(waker), is_over(&backlog));
        drop(backlog);
        if is_over {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

/// For the pool's threads.
impl OpenFile {
    /// Calls `operation` with the cursor to itself, after every write that has been queued.
    pub fn in_order<T>(
        &self,
        verb: &str,
        operation: impl FnOnce(&fs::File) -> io::Result<T>,
    ) -> io::Result<T> {
        let _cursor = self.cursor.lock();
        self.write_queued(&mut Vec::new());
        operation(&self.file).map_err(|error| self.explain(verb, error))
    }

    /// Reads at `offset`, after every write that has been queued, and leaves the cursor alone.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        {
            self.in_order("read", |_| Ok(()))?;
            let read = std::os::unix::fs::FileExt::read_at(&self.file, buffer, offset);
            read.map_err(|error| self.explain("read", error))
        }
        #[cfg(windows)]
        self.in_order("read", |mut file| {
            use std::io::Seek;

            // Windows moves the cursor even for a read at an offset.
            let cursor = file.stream_position()?;
            let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
            file.seek(io::SeekFrom::Start(cursor)).and(read)
        })
    }

    fn write_until_idle(&self) {
        let (_cursor, mut piece) = (self.cursor.lock(), Vec::new());
        loop {
            self.write_queued(&mut piece);
            let mut backlog = self.backlog.lock();
            if backlog.queued.is_empty() {
                (backlog.has_writer, backlog.queued) = (false, Vec::new());
                let waiter = backlog.waiter.take();
                drop(backlog);
                return waiter.into_iter().for_each(Waker::wake);
            }
        }
    }

    /// `piece` is an empty buffer, to swap for the full one.
    fn write_queued(&self, piece: &mut Vec<u8>) {
        let mut backlog = self.backlog.lock();
        mem::swap(&mut backlog.queued, piece);
        let waiter = backlog.waiter.take();
        drop(backlog);
        waiter.into_iter().for_each(Waker::wake);
        if let Err(error) = (&self.file).write_all(piece) {
            let mut backlog = self.backlog.lock();
            // What came after would leave a hole.
            backlog.queued.clear();
            if let Some(failure) = &mut backlog.failure {
                failure.note(Err(self.explain("write", error)));
            }
        }
        piece.clear();
    }

    fn explain(&self, verb: &str, error: io::Error) -> io::Error {
        match &self.path {
            Some(path) => explain(verb, path.display(), error),
            None => explain(verb, "a file", error),
        }
    }
}
