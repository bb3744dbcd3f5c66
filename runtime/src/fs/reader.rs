//! A file's read buffer, and the jobs that fill it.
//!
//! A poll cannot tell a new call from one that is still waiting, so each result is checked as it is
//! returned, and is read again if the file has changed since.

use std::io::{self, PipeWriter, Read};
use std::mem;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use super::open_file::{OpenFile, RELEASED};
use super::owner::Owner;
use super::{system, writer};
use crate::blocking::{Job, JobKind};
use crate::reactor::retry_interrupted;

const FIRST_PIECE: usize = 16 << 10;
/// Pieces double up to this while reading goes straight on, to spread the cost of a job.
const USUAL_PIECE: usize = 1 << 20;
const LARGEST_PIECE: usize = 2 << 20;

/// After this many stale results in a row, the loop's own thread does the work. Otherwise a writer
/// that never pauses would block the reader for ever.
pub const MAX_TRIES: u8 = 3;

#[derive(Default)]
pub struct Reader {
    piece: Piece,
    /// The read that is under way, for a caller or in advance.
    reading: Option<Reading>,
    tries: u8,
}

/// Some of the file's bytes.
#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    offset: u64,
    /// The file's version before they were read.
    version: u64,
}

struct Reading {
    offset: u64,
    size: usize,
    is_in_advance: bool,
    job: Job<io::Result<(Piece, Stamp)>>,
    /// Dropping this ends the job's wait for a stream.
    _interrupter: Option<PipeWriter>,
}

/// A file's length and time of change, which show what other programs have done to it.
type Stamp = Option<(u64, Option<SystemTime>)>;

fn stamp(open: &OpenFile) -> Stamp {
    let metadata = (!open.is_stream).then(|| open.file.metadata())?.ok()?;
    Some((metadata.len(), metadata.modified().ok()))
}

impl Piece {
    fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// Reads once, at most `size` bytes. It blocks.
    fn fill(&mut self, open: &OpenFile, size: usize) -> io::Result<()> {
        self.bytes.resize(size, 0);
        let read = match open.is_stream {
            true => retry_interrupted(|| (&open.file).read(&mut self.bytes)),
            false => open.read_at(&mut self.bytes, self.offset),
        };
        self.bytes.truncate(*read.as_ref().unwrap_or(&0));
        read.map(drop).map_err(|error| open.explain("read", error))
    }
}

impl Reader {
    /// The buffered bytes from `position` on, whether or not they are still the file's.
    #[inline]
    pub fn bytes_from(&self, position: u64) -> &[u8] {
        let start = usize::try_from(position.wrapping_sub(self.piece.offset)).unwrap_or(usize::MAX);
        self.piece.bytes.get(start..).unwrap_or_default()
    }

    /// The cursor's position, if the byte there is buffered and no operation of ours has changed
    /// the file since.
    #[inline]
    pub fn buffered_position(&self, open: &OpenFile) -> Option<u64> {
        let position = open.position().load(Relaxed);
        let is_buffered = position.wrapping_sub(self.piece.offset) < self.piece.bytes.len() as u64;
        (is_buffered && open.order.version() == self.piece.version).then_some(position)
    }

    /// Moves `position` past at most `count` buffered bytes. Returns false if it is not at one.
    #[inline]
    pub fn consume(&self, position: &AtomicU64, count: usize) -> bool {
        let (start, length) = (position.load(Relaxed), self.piece.bytes.len() as u64);
        let used = start.wrapping_sub(self.piece.offset);
        if used < length {
            position.store(start + (length - used).min(count as u64), Relaxed);
        }
        used < length
    }

    /// Forgets what has been read, and stops any read under way. Pieces then start small again.
    pub fn discard(&mut self) {
        self.piece.bytes.clear();
        self.reading = None;
    }

    /// Buffers the bytes at the cursor, for a caller with room for `wanted`. At the end of the
    /// file there are none. Returns their offset.
    pub fn poll_fill(
        &mut self,
        owner: &Owner,
        cx: &mut Context<'_>,
        wanted: usize,
    ) -> Poll<io::Result<u64>> {
        let open = &owner.open;
        loop {
            let mut offset = open.position().load(Relaxed);
            if offset == RELEASED {
                self.discard();
                ready!(writer::poll_written(open, cx, open.backlog.read_mark()))?;
                offset = open.take_cursor()?;
            }
            if self.tries == MAX_TRIES {
                return Poll::Ready(self.fill_here(owner));
            }
            let mut reading = match self.reading.take() {
                Some(reading) if reading.offset == offset => reading,
                _ => {
                    let doubled = (2 * self.piece.bytes.len()).clamp(FIRST_PIECE, USUAL_PIECE);
                    let is_straight_on = offset == self.piece.end();
                    let size = if is_straight_on { doubled } else { FIRST_PIECE };
                    let room = mem::take(&mut self.piece).bytes;
                    start(owner, offset, size.max(wanted.min(LARGEST_PIECE)), room)?
                }
            };
            let Poll::Ready(outcome) = Pin::new(&mut reading.job).poll(cx) else {
                self.reading = Some(reading);
                return Poll::Pending;
            };
            let (piece, stamp_before) = outcome?;
            let stamp_now = stamp(open);
            // Another program may append without a pause, which does not outdate a whole piece.
            let is_only_appended = piece.bytes.len() == reading.size
                && (reading.is_in_advance || self.tries > 0)
                && stamp_now.zip(stamp_before).is_some_and(|(now, before)| now.0 > before.0);
            let is_current = stamp_now == stamp_before || is_only_appended;
            if !is_current || piece.version != open.order.version() {
                self.piece = Piece::default();
                self.tries += 1;
                continue;
            }
            let old = mem::replace(&mut self.piece, piece);
            self.tries = 0;
            if self.piece.bytes.len() >= USUAL_PIECE && !open.is_stream {
                let next = start(owner, self.piece.end(), USUAL_PIECE, old.bytes)?;
                self.reading = Some(Reading { is_in_advance: true, ..next });
            }
            return Poll::Ready(Ok(offset));
        }
    }

    /// Like `poll_fill`, but on this thread. A stream that would block counts as ended.
    pub fn fill_here(&mut self, owner: &Owner) -> io::Result<u64> {
        let open = &owner.open;
        self.discard();
        (self.piece.version, self.tries) = (open.order.version(), 0);
        if open.is_stream && !system::is_readable(&open.file, None)? {
            return Ok(open.position().load(Relaxed));
        } else if !open.is_stream {
            let mark = open.backlog.read_mark();
            owner.access().catch_up();
            if !open.backlog.has_written(mark) {
                return Err(open.backlog.failure());
            }
        }
        self.piece.offset = match open.position().load(Relaxed) {
            RELEASED => open.take_cursor()?,
            position => position,
        };
        self.piece.fill(open, FIRST_PIECE).map(|()| self.piece.offset)
    }
}

fn start(owner: &Owner, offset: u64, size: usize, bytes: Vec<u8>) -> io::Result<Reading> {
    // The version comes first, so that the job follows every change that the version counts.
    let mut piece = Piece { bytes, offset, version: owner.open.order.version() };
    let access = owner.access();
    let (waiter, _interrupter) = owner.open.is_stream.then(io::pipe).transpose()?.unzip();
    let read = move || {
        if waiter.is_none() {
            access.catch_up();
        }
        access.with(|open| {
            if waiter.is_some() && !system::is_readable(&open.file, waiter.as_ref())? {
                // Nobody waits for the read any more.
                return Err(io::ErrorKind::Interrupted.into());
            }
            let stamp = stamp(open);
            piece.fill(open, size).map(|()| (piece, stamp))
        })
    };
    let job = Job::start(JobKind::Read, read);
    Ok(Reading { offset, size, is_in_advance: false, job, _interrupter })
}
