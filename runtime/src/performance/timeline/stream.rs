//! Writes records to the trace file.
//!
//! The loop writes them itself while that takes little of its time, so that an `exit` loses none
//! from before its last sleep. When they come faster, it leaves them to a thread.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use super::file::TraceFile;
use super::format::{Formatter, Track};
use super::record::Record;
use crate::core::Core;
use crate::core::errors::Unreported;
use crate::sys::threads;
use crate::task::LoopId;
use crate::util::instant::Instant;

const CHUNK: usize = 512;
const WRITE_AT_BYTES: usize = 64 << 10;

/// A token bucket limits the loop's own writing: one record in this time, in bursts of up to `BURST`.
const TIME_PER_RECORD: Duration = Duration::from_micros(50);
const BURST: u32 = 4096;

/// With this many chunks unwritten, which is 64 MiB, the loop waits for the file.
const LONGEST_BACKLOG: usize = 4096;

struct Sink {
    file: Arc<TraceFile>,
    limit: u64,
    backlog: Mutex<VecDeque<Vec<Record>>>,
    formatter: Mutex<Formatter>,
    has_failed: AtomicBool,
    owner: LoopId,
}

pub struct Stream {
    sink: Arc<Sink>,
    chunk: RefCell<Vec<Record>>,
    /// The time at which the token bucket was empty. `None` on virtual time, where there is no limit.
    bucket_empty_at: Cell<Option<Instant>>,
    writer: OnceCell<Option<mpsc::SyncSender<()>>>,
}

impl Stream {
    pub fn start(core: &Core, path: &Path, limit: u64) -> io::Result<Stream> {
        let file = TraceFile::open(path)?;
        file.join(core.id());
        let sink = Sink {
            file,
            limit,
            backlog: Mutex::default(),
            formatter: Mutex::new(Formatter::new(Track::of(core))),
            has_failed: AtomicBool::new(false),
            owner: core.id(),
        };
        let bucket_empty_at =
            Cell::new(core.clock().as_virtual().is_none().then_some(Instant::ZERO));
        Ok(Stream {
            sink: Arc::new(sink),
            chunk: RefCell::default(),
            bucket_empty_at,
            writer: OnceCell::new(),
        })
    }

    pub fn destination(&self) -> (&Path, u64) {
        (self.sink.file.path(), self.sink.limit)
    }

    /// Whether records are still written. A failure is reported once, and ends the timeline.
    #[inline]
    pub fn is_open(&self) -> bool {
        !self.sink.has_failed.load(Relaxed)
    }

    #[inline(always)]
    pub fn push(&self, record: Record) {
        let mut chunk = self.chunk.borrow_mut();
        chunk.push(record);
        if chunk.len() == CHUNK {
            drop(chunk);
            self.submit();
        }
    }

    /// Writes the records so far, or leaves them to the writer thread.
    #[inline(never)]
    pub fn submit(&self) {
        let (records, chunks) = self.queue_chunk();
        if records == 0 {
            return;
        }
        let writes_here = chunks == 1 && self.take_tokens(records) || chunks >= LONGEST_BACKLOG;
        if !writes_here && let Some(writer) = self.writer.get_or_init(|| self.start_writer()) {
            // If the channel is full, the thread has been woken already.
            let _ = writer.try_send(());
        } else {
            self.sink.drain();
        }
    }

    /// Returns once the records so far have been written.
    pub fn flush(&self) {
        self.queue_chunk();
        self.sink.drain();
    }

    /// Returns how many records there were, and how many chunks now wait.
    fn queue_chunk(&self) -> (usize, usize) {
        let (mut chunk, mut backlog) = (self.chunk.borrow_mut(), self.sink.backlog.lock());
        let records = chunk.len();
        if records > 0 {
            backlog.push_back(chunk.to_vec());
            chunk.clear();
        }
        (records, backlog.len())
    }

    fn take_tokens(&self, records: usize) -> bool {
        let Some(bucket_empty_at) = self.bucket_empty_at.get() else { return true };
        let now = Instant::real_now();
        let bucket_empty_at =
            bucket_empty_at.max(now - TIME_PER_RECORD * BURST) + TIME_PER_RECORD * records as u32;
        if bucket_empty_at <= now {
            self.bucket_empty_at.set(Some(bucket_empty_at));
        }
        bucket_empty_at <= now
    }

    fn start_writer(&self) -> Option<mpsc::SyncSender<()>> {
        let ((writer, calls), sink) = (mpsc::sync_channel(1), Arc::downgrade(&self.sink));
        let write = move || {
            for sink in calls.iter().filter_map(|()| sink.upgrade()) {
                sink.drain();
            }
        };
        threads::spawn("frameloop-trace", write).ok().and(Some(writer))
    }
}

impl Sink {
    fn drain(&self) {
        let mut formatter = self.formatter.lock();
        if !self.has_failed.load(Relaxed)
            && let Err(error) = self.write_backlog(&mut formatter)
        {
            self.has_failed.store(true, Relaxed);
            // The error is posted, since the loop may be about to sleep or be in the middle of a span.
            drop(Unreported::new(self.owner, error));
        }
        if self.has_failed.load(Relaxed) {
            self.backlog.lock().clear();
        }
    }

    fn write_backlog(&self, formatter: &mut Formatter) -> io::Result<()> {
        for record in std::iter::from_fn(|| self.backlog.lock().pop_front()).flatten() {
            formatter.add(&record, |other| self.file.has(other));
            if formatter.output.len() > WRITE_AT_BYTES {
                self.file.append(&mut formatter.output, self.limit)?;
            }
        }
        if formatter.output.is_empty() {
            return Ok(());
        }
        self.file.append(&mut formatter.output, self.limit)
    }
}
