//! The bytes that a file and its clones have accepted, until they are written.
//!
//! After a failure they are kept, as a `BufWriter` keeps them. The failure is given to one caller,
//! and the next operation tries the write again.

use std::collections::VecDeque;
use std::sync::Weak;
use std::task::Waker;
use std::{io, mem};

use parking_lot::{Mutex, MutexGuard};

use crate::core::errors::Unreported;
use crate::sched::priority::Priority;
use crate::sys::PerProcess;
use crate::task::LoopId;

/// The backlogs in which a write has failed, each with the loop that accepted the write.
static FAILED: PerProcess<Mutex<Failed>> = PerProcess::new(Mutex::default);

type Failed = Vec<(LoopId, Weak<Backlog>)>;

/// Sends the failures that no caller has received to the error hook of the loop `owner`, whose
/// files may never be used or dropped again. If one is used, it tries its write again.
pub fn report_failures(owner: LoopId) {
    let failed: Failed = FAILED.get().lock().extract_if(.., |(id, _)| *id == owner).collect();
    for backlog in failed.iter().filter_map(|(_, backlog)| backlog.upgrade()) {
        let failure = backlog.0.lock().take_failure();
        drop(failure);
    }
}

pub fn note_failure(owner: LoopId, backlog: Weak<Backlog>) {
    let mut failed = FAILED.get().lock();
    failed.retain(|(_, other)| other.strong_count() > 0 && !other.ptr_eq(&backlog));
    failed.push((owner, backlog));
}

#[derive(Default)]
pub struct Backlog(Mutex<State>);

#[derive(Default)]
pub struct State {
    /// The batches that no thread has taken, each with the number of the change that will write it.
    pub batches: VecDeque<(u64, Vec<u8>)>,
    /// How many bytes have been accepted in all, and how many of those written.
    pub accepted: u64,
    pub written: u64,
    /// The file's version after the latest write. Any other version means that someone else's
    /// change has been queued since, which later bytes must follow.
    pub version: u64,
    /// The number of the change that writes the newest batch.
    pub last_change: u64,
    /// The loop and the priority of a job that will run every change up to `last_change`.
    pub writer: Option<(LoopId, Priority)>,
    pub health: Health,
    /// Whether a write has shown that the file is not open for writing.
    pub is_read_only: bool,
    /// These are woken whenever a batch has been written, or has failed.
    pub waiters: Vec<Waker>,
}

#[derive(Default)]
pub enum Health {
    #[default]
    Writing,
    Failed(Unreported<io::Error>),
    /// A caller has received the failure, and nothing has been tried since.
    Stopped,
}

impl Backlog {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// A *mark* is a count of accepted bytes, by which a caller names the writes that it must wait
    /// for. This one covers every write so far.
    pub fn mark(&self) -> u64 {
        self.0.lock().accepted
    }

    /// The mark that a read or a seek must wait for. Bytes that can never be written hold up neither.
    pub fn read_mark(&self) -> u64 {
        let state = self.0.lock();
        if state.is_read_only { 0 } else { state.accepted }
    }

    pub fn has_written(&self, mark: u64) -> bool {
        self.0.lock().written >= mark
    }

    /// The error for an operation that found accepted bytes missing from the file.
    pub fn failure(&self) -> io::Error {
        let failure = self.0.lock().take_failure().map(Unreported::take);
        failure.unwrap_or_else(|| io::Error::other("an earlier write to the file has failed"))
    }
}

impl State {
    fn take_failure(&mut self) -> Option<Unreported<io::Error>> {
        match mem::replace(&mut self.health, Health::Stopped) {
            Health::Failed(error) => return Some(error),
            other => self.health = other,
        }
        None
    }
}
