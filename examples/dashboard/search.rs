//! Finding the commonest words that start with the query, a slice at a time.

use std::ops::Bound;
use std::time::Duration;

use frameloop::frame::{self, Damage};
use frameloop::scheduler::yield_if_needed;
use frameloop::time::sleep;

use crate::app::Shared;
use crate::job::Words;

const KEPT: usize = 100;
const WORDS_PER_STEP: usize = 256;
const REFRESH: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Matches {
    pub total: u64,
    /// Words and their counts, commonest first.
    pub commonest: Vec<(String, u64)>,
}

/// Searches, and searches again for as long as the index is changing.
pub async fn run(app: Shared, prefix: String) {
    loop {
        let is_index_final = !app.borrow().is_indexing();
        let mut matches = Matches::default();
        // The index may change between steps, so the place in it is a word and not an iterator.
        let mut from = Some(Bound::Included(prefix.clone()));
        while let Some(start) = from {
            from = matches.step(app.borrow().index.words(), &prefix, start).map(Bound::Excluded);
            yield_if_needed().await;
        }
        app.borrow_mut().matches = matches;
        frame::invalidate(Damage::Paint);
        if is_index_final {
            return;
        }
        sleep(REFRESH).await;
    }
}

impl Matches {
    /// Takes in the next few matching words, and returns the last of them.
    fn step(&mut self, words: &Words, prefix: &str, start: Bound<String>) -> Option<String> {
        let matching =
            words.range((start, Bound::Unbounded)).take_while(|(word, _)| word.starts_with(prefix));
        let added = matching.take(WORDS_PER_STEP).inspect(|(word, count)| self.add(word, **count));
        added.last().map(|(word, _)| word.clone())
    }

    fn add(&mut self, word: &str, count: u64) {
        self.total += 1;
        let rank = self.commonest.partition_point(|(_, other)| *other >= count);
        if rank < KEPT {
            self.commonest.insert(rank, (word.to_owned(), count));
            self.commonest.truncate(KEPT);
        }
    }
}
