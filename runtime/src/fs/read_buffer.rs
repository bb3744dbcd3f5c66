//! What a `File` has read and not yet handed out.

use std::io::{self, Read};

const FIRST_PIECE: usize = 16 << 10;
/// Pieces double up to this while reading goes straight on, to spread the cost of a job.
pub const USUAL_PIECE: usize = 1 << 20;
const LARGEST_PIECE: usize = 2 << 20;

#[derive(Default)]
pub struct ReadBuffer {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// `unread` has just been shown, and nothing has been done since.
    pub is_offered: bool,
}

impl ReadBuffer {
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.start = self.end.min(self.start.saturating_add(count));
        self.is_offered = false;
    }

    /// After this, pieces start small again.
    pub fn discard(&mut self) {
        (self.start, self.end, self.is_offered) = (0, 0, false);
    }

    /// Whether reading has gone straight on for long enough to read the next piece in advance.
    pub fn is_full(&self) -> bool {
        self.unread().len() >= USUAL_PIECE
    }

    /// Takes over what `next` holds, and leaves it as room for another whole piece.
    pub fn append(&mut self, next: &mut ReadBuffer) {
        if self.unread().is_empty() {
            std::mem::swap(self, next);
        } else {
            self.bytes.splice(self.end.., next.unread().iter().copied());
            self.end = self.bytes.len();
        }
        next.start = next.end;
    }

    /// Reads once, for a caller that has room for `wanted` bytes. Returns how many came.
    pub fn fill(&mut self, mut source: impl Read, wanted: usize) -> io::Result<usize> {
        let size = (2 * self.end).clamp(FIRST_PIECE, USUAL_PIECE).max(wanted.min(LARGEST_PIECE));
        self.bytes.resize(size.max(self.bytes.len()), 0);
        self.discard();
        self.end = uninterrupted(|| source.read(&mut self.bytes[..size]))?;
        Ok(self.end)
    }
}

pub fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
