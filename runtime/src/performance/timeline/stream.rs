//! Getting records into the trace file.
//!
//! The loop writes them itself while that takes little of its time, so that an `exit` loses none
//! from before its last sleep. When they come faster, it leaves them to a thread.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::file::TraceFile;
use super::format::{Formatter, Track};
use super::record::Record;
use crate::core::Core;
use crate::core::errors::LoopError;
use crate::core::threads::{Remote, send};
use crate::ground::instant::Instant;

const CHUNK: usize = 512;
const WRITE_AT_BYTES: usize = 64 << 10;

/// The loop writes one record for itself in each such time, and may save up for so many.
const TIME_PER_RECORD: Duration = Duration::from_micros(50);
const MOST_SAVED_UP: u32 = 4096;

/// 64 MiB. With this many chunks unwritten, the loop waits.
const LONGEST_BACKLOG: usize = 4096;

struct Sink {
    file: Arc<TraceFile>,
    limit: u64,
    backlog: Mutex<VecDeque<Vec<Record>>>,
    formatter: Mutex<Formatter>,
    has_failed: AtomicBool,
    remote: Weak<Remote>,
}

pub struct Stream {
    sink: Arc<Sink>,
    chunk: RefCell<Vec<Record>>,
    /// When the loop will have earned what it has written. `None` on virtual time.
    earned_at: Cell<Option<Instant>>,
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
            remote: Arc::downgrade(core.remote()),
        };
        let earned_at = Cell::new(core.clock().as_virtual().is_none().then_some(Instant::DAWN));
        Ok(Stream {
            sink: Arc::new(sink),
            chunk: RefCell::default(),
            earned_at,
            writer: OnceCell::new(),
        })
    }

    pub fn destination(&self) -> (&Path, u64) {
        (self.sink.file.path(), self.sink.limit)
    }

    /// A failure is reported once, and ends the timeline.
    #[inline]
    pub fn is_open(&self) -> bool {
        !self.sink.has_failed.load(Relaxed)
    }

    #[inline]
    pub fn push(&self, record: Record) {
        let mut chunk = self.chunk.borrow_mut();
        chunk.push(record);
        if chunk.len() == CHUNK {
            drop(chunk);
            self.send_on();
        }
    }

    /// Has the records so far written soon.
    #[inline(never)]
    pub fn send_on(&self) {
        let (records, chunks) = self.hand_over();
        let is_ours = chunks == 1 && self.can_afford(records) || chunks >= LONGEST_BACKLOG;
        match (records > 0 && !is_ours).then(|| self.writer.get_or_init(|| self.start_writer())) {
            // If it is full, the thread has been told already.
            Some(Some(writer)) => _ = writer.try_send(()),
            _ if records > 0 => self.sink.drain_and_report(),
            _ => {}
        }
    }

    /// Returns once the records so far have been written.
    pub fn flush(&self) {
        self.hand_over();
        self.sink.drain_and_report();
    }

    /// Like `flush`, for when the loop is closing.
    pub fn finish(&self) -> io::Result<()> {
        self.hand_over();
        self.sink.drain()
    }

    /// Returns how many records there were, and how many chunks now wait.
    fn hand_over(&self) -> (usize, usize) {
        let (mut chunk, mut backlog) = (self.chunk.borrow_mut(), self.sink.backlog.lock());
        let records = chunk.len();
        if records > 0 {
            backlog.push_back(chunk.to_vec());
            chunk.clear();
        }
        (records, backlog.len())
    }

    fn can_afford(&self, records: usize) -> bool {
        let Some(earned_at) = self.earned_at.get() else { return true };
        let now = Instant::real_now();
        let earned_at =
            earned_at.max(now - TIME_PER_RECORD * MOST_SAVED_UP) + TIME_PER_RECORD * records as u32;
        (earned_at <= now).then(|| self.earned_at.set(Some(earned_at))).is_some()
    }

    fn start_writer(&self) -> Option<mpsc::SyncSender<()>> {
        let ((writer, calls), sink) = (mpsc::sync_channel(1), Arc::downgrade(&self.sink));
        let write = move || {
            calls.iter().filter_map(|()| sink.upgrade()).for_each(|sink| sink.drain_and_report())
        };
        thread::Builder::new().name("frameloop-trace".into()).spawn(write).ok().and(Some(writer))
    }
}

impl Sink {
    fn drain_and_report(&self) {
        if let (Err(error), Some(remote)) = (self.drain(), self.remote.upgrade()) {
            // Between tasks, since the loop may be on its way to sleep or in the middle of a span.
            send::error(&remote, LoopError::UnreportedIo { error });
        }
    }

    fn drain(&self) -> io::Result<()> {
        let mut formatter = self.formatter.lock();
        if self.has_failed.load(Relaxed) {
            self.backlog.lock().clear();
            return Ok(());
        }
        let mut records = std::iter::from_fn(|| self.backlog.lock().pop_front()).flatten();
        let written = records.try_for_each(|record| {
            formatter.add(&record, |other| self.file.has(other));
            self.write_if_over(WRITE_AT_BYTES, &mut formatter)
        });
        written.and_then(|()| self.write_if_over(0, &mut formatter)).inspect_err(|_| {
            self.has_failed.store(true, Relaxed);
            self.backlog.lock().clear();
        })
    }

    fn write_if_over(&self, bytes: usize, formatter: &mut Formatter) -> io::Result<()> {
        if formatter.output.len() <= bytes {
            return Ok(());
        }
        self.file.append(&mut formatter.output, self.limit)
    }
}
