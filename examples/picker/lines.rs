//! Lines, kept as the bytes that they came as.

use std::ops::Range;
use std::sync::Arc;

/// Whole lines, shared with the thread that matches them. The last may lack its line feed.
pub type Block = Arc<Vec<u8>>;

/// More bytes of one line than any row can show.
const SHOWN_BYTES: usize = 2048;

#[derive(Clone)]
pub struct Line {
    pub block: Block,
    pub range: Range<usize>,
}

impl Line {
    pub fn bytes(&self) -> &[u8] {
        &self.block[self.range.clone()]
    }
}

/// Two lines are the same only if they are at one place, since a huge one is slow to compare.
impl PartialEq for Line {
    fn eq(&self, other: &Line) -> bool {
        Arc::ptr_eq(&self.block, &other.block) && self.range == other.range
    }
}

/// Where each line of `block` is, without its line feed.
pub fn ranges(block: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let unended = block.last().is_some_and(|&last| last != b'\n').then_some(block.len());
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', block).chain(unended);
    ends.map(move |end| std::mem::replace(&mut start, end + 1)..end)
}

/// Text in which nothing can command the terminal.
pub fn printable(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes.strip_suffix(b"\r").unwrap_or(bytes));
    text.replace('\t', "    ").replace(char::is_control, "\u{fffd}")
}

/// The printable start of a line, at a cost that does not grow with the line.
pub fn row(bytes: &[u8]) -> String {
    printable(&bytes[..bytes.len().min(SHOWN_BYTES)])
}
