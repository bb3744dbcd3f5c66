//! Matching, on the blocking pool.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use async_channel::Receiver;
use frameloop::{blocking, spawn_blocking};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};

use super::lines::{self, Block, Line};

/// Every match is counted, but only this many are listed.
const LISTED: usize = 1000;
const LINES_BETWEEN_CHECKS: u64 = 1024;

/// The best score comes first, then the shortest line, and then the earliest.
type Rank = (Reverse<u32>, usize, u64);

#[derive(Default)]
pub struct Matches {
    pub searched: u64,
    pub count: u64,
    pub best: BTreeMap<Rank, Line>,
}

/// Shows the matches in the blocks that have come, and again as more come. Dropping the future
/// stops the job on the pool.
pub async fn run(query: String, blocks: Receiver<Block>, show: impl Fn(&Matches)) {
    let pattern = Pattern::parse(&query, CaseMatching::Smart, Normalization::Smart);
    let (mut matches, mut batch) = (Matches::default(), Vec::new());
    loop {
        batch.extend(std::iter::from_fn(|| blocks.try_recv().ok()));
        let pattern = pattern.clone();
        let job = spawn_blocking(move || matches.extended(&pattern, &batch));
        let Ok(extended) = job.abort_on_drop().await else { return };
        matches = extended;
        show(&matches);
        let Ok(block) = blocks.recv().await else { return };
        batch = vec![block];
    }
}

impl Matches {
    fn extended(mut self, pattern: &Pattern, blocks: &[Block]) -> Matches {
        let (mut matcher, mut characters) = (Matcher::default(), Vec::new());
        for block in blocks {
            for range in lines::ranges(block) {
                if self.searched.is_multiple_of(LINES_BETWEEN_CHECKS) && blocking::is_aborted() {
                    return self;
                }
                self.searched += 1;
                let bytes = &block[range.clone()];
                let text;
                let haystack = if bytes.is_ascii() {
                    Utf32Str::Ascii(bytes)
                } else {
                    text = String::from_utf8_lossy(bytes);
                    Utf32Str::new(&text, &mut characters)
                };
                if let Some(score) = pattern.score(haystack, &mut matcher) {
                    // With nothing to score by, the lines keep their order.
                    let length = if score == 0 { 0 } else { range.len() };
                    let line = || Line { block: block.clone(), range };
                    self.add((Reverse(score), length, self.searched), line);
                }
            }
        }
        self
    }

    fn add(&mut self, rank: Rank, line: impl FnOnce() -> Line) {
        self.count += 1;
        if self.best.len() == LISTED {
            let Some(worst) = self.best.last_entry().filter(|worst| rank < *worst.key()) else {
                return;
            };
            worst.remove();
        }
        self.best.insert(rank, line());
    }
}
