//! When a flight recorder saves by itself, what it calls the files, and which it keeps.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use crate::task::LoopId;
use crate::util::instant::Instant;

const FILES_KEPT: usize = 16;
/// How many stalls and panics in a row are saved without waiting for the gap between saves.
const MOST_EARLY_SAVES: u32 = 8;

#[derive(Clone, Copy)]
pub enum Cause {
    LongTask,
    DroppedFrames,
    Stall,
    Panic,
}

#[derive(Default)]
pub struct AutoSave {
    pub(super) directory: PathBuf,
    least_gap: Duration,
    last_saved: Option<Instant>,
    early_saves: u32,
    /// A stall or panic that no flight shows yet. It is saved once the gap has passed.
    deferred: Option<Cause>,
    saves: u64,
    files: VecDeque<PathBuf>,
}

impl AutoSave {
    pub fn new(directory: PathBuf, least_gap: Duration) -> AutoSave {
        AutoSave { directory, least_gap, ..AutoSave::default() }
    }

    fn has_gap_passed(&self) -> bool {
        self.last_saved.is_none_or(|last| Instant::real_now() >= last + self.least_gap)
    }

    /// The path to save to, if a flight of the loop `owner` is to be saved now.
    pub(super) fn next_path(&mut self, owner: LoopId, cause: Cause) -> Option<PathBuf> {
        match cause {
            _ if self.has_gap_passed() => self.early_saves = 0,
            Cause::LongTask | Cause::DroppedFrames => return None,
            _ if self.early_saves < MOST_EARLY_SAVES => self.early_saves += 1,
            _ => {
                self.deferred = Some(cause);
                return None;
            }
        }
        self.last_saved = Some(Instant::real_now());
        self.deferred = None;
        self.saves += 1;
        let cause = match cause {
            Cause::LongTask => "long-task",
            Cause::DroppedFrames => "dropped-frames",
            Cause::Stall => "stall",
            Cause::Panic => "panic",
        };
        let name = format!("flight-{}-{}-{}-{cause}.json", process::id(), owner.0, self.saves);
        Some(self.directory.join(name))
    }

    pub(super) fn defer(&mut self, cause: Cause) {
        self.deferred.get_or_insert(cause);
    }

    /// The cause of a deferred save that may start now.
    pub(super) fn due(&self) -> Option<Cause> {
        self.deferred.filter(|_| self.has_gap_passed())
    }

    pub(super) fn end_gap(&mut self) {
        self.last_saved = None;
    }

    /// Records a saved file. Returns the oldest, if there are now too many.
    pub(super) fn keep(&mut self, file: PathBuf) -> Option<PathBuf> {
        self.files.push_back(file);
        if self.files.len() > FILES_KEPT { self.files.pop_front() } else { None }
    }
}
