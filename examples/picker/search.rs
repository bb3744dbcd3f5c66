//! Matching, in an offloaded future.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use async_channel::{Receiver, Sender};
use frameloop::offload;
use frameloop::scheduler::{current_priority, yield_if_needed};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};

use super::lines::{self, Block, Line};

/// Every match is counted, but only this many are listed.
const LISTED: usize = 1000;
const LINES_BETWEEN_CHECKS: u64 = 1024;

/// The best score comes first, then the shortest line, and then the earliest.
type Rank = (Reverse<u32>, usize, u64);

#[derive(Clone, Default)]
pub struct Matches {
    pub searched: u64,
    pub count: u64,
    pub best: BTreeMap<Rank, Line>,
}

/// Shows the matches in the blocks that have come, and again as more come. Dropping the future
/// stops the matching.
pub async fn run(query: String, blocks: Receiver<Block>, show: impl Fn(&Matches)) {
    let (sender, results) = async_channel::bounded(1);
    let _matching = offload(current_priority(), find(query, blocks, sender)).abort_on_drop();
    while let Ok(matches) = results.recv().await {
        show(&matches);
    }
}

async fn find(query: String, blocks: Receiver<Block>, results: Sender<Matches>) {
    let pattern = Pattern::parse(&query, CaseMatching::Smart, Normalization::Smart);
    let (mut matches, mut batch) = (Matches::default(), Vec::new());
    loop {
        batch.extend(std::iter::from_fn(|| blocks.try_recv().ok()));
        matches.extend(&pattern, &batch).await;
        let Ok(()) = results.send(matches.clone()).await else { return };
        let Ok(block) = blocks.recv().await else { return };
        batch = vec![block];
    }
}

impl Matches {
    async fn extend(&mut self, pattern: &Pattern, blocks: &[Block]) {
        let (mut matcher, mut characters) = (Matcher::default(), Vec::new());
        for block in blocks {
            for range in lines::ranges(block) {
                if self.searched.is_multiple_of(LINES_BETWEEN_CHECKS) {
                    yield_if_needed().await;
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
