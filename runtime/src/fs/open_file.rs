//! What a `File` shares with its jobs: the descriptor, its cursor, and its place in the order.
//!
//! Writes use the system's cursor. Reads name their offset and leave that cursor alone, so reading
//! ahead, or a read that is given up, changes nothing. Between reads the position is kept here, and
//! it is handed back to the system before anything else uses the cursor.

use std::fs;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use super::backlog::Backlog;
use super::order::Order;
use super::system;
use crate::reactor::retry_interrupted;
use crate::util::explain::explain;

/// As a position, this says that the system's cursor is the true one.
pub const RELEASED: u64 = u64::MAX;

pub struct OpenFile {
    pub file: fs::File,
    pub path: Option<PathBuf>,
    /// A pipe, a socket or a device. Its reads and writes are independent, and have no offsets.
    pub is_stream: bool,
    pub order: Order,
    pub backlog: Arc<Backlog>,
    cursor: Arc<Cursor>,
}

struct Cursor {
    /// Where the next read starts, or [`RELEASED`]. On a stream it counts the bytes handed out.
    position: AtomicU64,
    /// Guards the system's cursor, where reads disturb it.
    lock: Mutex<()>,
}

impl Cursor {
    fn at(position: u64) -> Arc<Cursor> {
        Arc::new(Cursor { position: position.into(), lock: Mutex::default() })
    }
}

impl OpenFile {
    pub fn new(file: fs::File, path: Option<PathBuf>) -> OpenFile {
        let id = system::identify(&file).filter(|_| (&file).stream_position().is_ok());
        let is_stream = id.is_none();
        let order = Order::new(path.as_deref().filter(|_| !is_stream), id);
        let cursor = Cursor::at(if is_stream { 0 } else { RELEASED });
        OpenFile { file, path, is_stream, order, backlog: Arc::default(), cursor }
    }

    pub fn try_clone(&self) -> io::Result<OpenFile> {
        Ok(OpenFile {
            file: self.file.try_clone().map_err(|error| self.explain("clone", error))?,
            path: self.path.clone(),
            is_stream: self.is_stream,
            order: self.order.clone(),
            backlog: self.backlog.clone(),
            cursor: if self.is_stream { Cursor::at(0) } else { self.cursor.clone() },
        })
    }

    #[inline]
    pub fn position(&self) -> &AtomicU64 {
        &self.cursor.position
    }

    /// The position for a read. No accepted write may be unwritten, as that would move the cursor.
    pub fn take_cursor(&self) -> io::Result<u64> {
        let position = self.seek(SeekFrom::Current(0))?;
        self.position().store(position, Relaxed);
        Ok(position)
    }

    /// Moves the system's cursor to where reading has got to.
    pub fn release_cursor(&self) -> io::Result<()> {
        let position = self.position().load(Relaxed);
        if position != RELEASED && !self.is_stream {
            self.seek(SeekFrom::Start(position))?;
            self.position().store(RELEASED, Relaxed);
        }
        Ok(())
    }

    /// Moves the system's cursor, which takes no access to the disk.
    pub fn seek(&self, target: SeekFrom) -> io::Result<u64> {
        let _lock = self.lock_cursor();
        (&self.file).seek(target).map_err(|error| self.explain("seek in", error))
    }

    /// Tells the readers of this file that it is changing. What a stream has read stays true.
    pub fn invalidate(&self) {
        if !self.is_stream {
            self.order.file.invalidate();
        }
    }

    /// Reads once from `offset`. It blocks.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let lock = self.lock_cursor();
        let cursor = lock.as_ref().map(|_| (&self.file).stream_position()).transpose()?;
        let read = retry_interrupted(|| system::read_at(&self.file, buffer, offset));
        if let Some(cursor) = cursor {
            (&self.file).seek(SeekFrom::Start(cursor))?;
        }
        read
    }

    /// Returns how many bytes were written, also after a failure. It blocks.
    pub fn write_all(&self, bytes: &[u8]) -> (usize, io::Result<()>) {
        let (_lock, mut count) = (self.lock_cursor(), 0);
        while count < bytes.len() {
            match retry_interrupted(|| (&self.file).write(&bytes[count..])) {
                Ok(0) => {
                    return (count, Err(self.explain("write", io::ErrorKind::WriteZero.into())));
                }
                Ok(more) => count += more,
                Err(error) => return (count, Err(self.explain("write", error))),
            }
        }
        (count, Ok(()))
    }

    fn lock_cursor(&self) -> Option<MutexGuard<'_, ()>> {
        (system::READ_AT_SEEKS && !self.is_stream).then(|| self.cursor.lock.lock())
    }

    pub fn explain(&self, verb: &str, error: io::Error) -> io::Error {
        match &self.path {
            Some(path) => explain(verb, path.display(), error),
            None => explain(verb, "a file", error),
        }
    }
}
