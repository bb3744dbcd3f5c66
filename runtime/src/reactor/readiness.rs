//! A loop's sources of I/O: how ready each is, and who waits for it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;
use std::time::Duration;

use mio::{Registry, Token};
use parking_lot::Mutex;
use slab::Slab;

use super::next_check::BATCH;
use super::park::Unpark;
use super::poller::{Poller, Readiness, Report};
use crate::sched::priority::Priority;
use crate::util::instant::Instant;

/// A token is an index below a stamp, so a late event cannot reach a slot's next source.
const INDEX_BITS: u32 = 24;
const MAX_SOURCES: usize = (1 << INDEX_BITS) - 2;

const FEW_WAITERS: usize = 16;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// One direction of a source.
pub struct Half {
    readiness: Readiness,
    waiters: Vec<Waker>,
    /// The priority of the most urgent waiter.
    priority: Option<Priority>,
    swept_at: Instant,
}

impl Half {
    pub fn may_be_ready(&self) -> bool {
        self.readiness != Readiness::Blocked
    }

    pub fn mark_drained(&mut self) {
        if self.readiness == Readiness::Ready {
            self.readiness = Readiness::Blocked;
        }
    }

    /// Registers `waker` for the next event. If it is registered already, it is returned to be
    /// dropped outside the lock.
    pub fn block(&mut self, waker: Waker, priority: Priority) -> Option<Waker> {
        self.priority = self.priority.filter(|other| other.outranks(priority)).or(Some(priority));
        self.readiness = Readiness::Blocked;
        if self.waiters.iter().rev().take(FEW_WAITERS).any(|waiter| waiter.will_wake(&waker)) {
            return Some(waker);
        }
        self.waiters.push(waker);
        None
    }

    /// Takes all waiters once in a while, to be woken. A cancelled waiter does not deregister, so
    /// on an idle socket they would pile up. Those that still wait register again.
    pub fn take_stale_waiters(&mut self, now: Instant) -> Vec<Waker> {
        if self.waiters.len() < FEW_WAITERS || now < self.swept_at + SWEEP_INTERVAL {
            return Vec::new();
        }
        self.swept_at = now;
        std::mem::take(&mut self.waiters)
    }
}

struct Entry {
    token: Token,
    halves: [Half; 2],
}

#[derive(Default)]
struct Entries {
    slab: Slab<Entry>,
    stamp: usize,
}

/// The sources registered with one loop. Sockets are `Send`, so any thread may remove one.
pub struct Sources {
    pub registry: Registry,
    entries: Mutex<Entries>,
    count: AtomicUsize,
    /// How many halves are waited for at each priority. They change only under the lock.
    waiting: [AtomicUsize; Priority::COUNT],
}

fn index_of(token: Token) -> usize {
    token.0 % (1 << INDEX_BITS)
}

impl Sources {
    /// Adds a source. It starts as ready, so that its first operation is tried without a wait.
    pub fn add(&self) -> io::Result<Token> {
        let mut entries = self.entries.lock();
        if entries.slab.len() >= MAX_SOURCES {
            return Err(io::Error::other(format!("a loop holds at most {MAX_SOURCES} sources")));
        }
        entries.stamp = entries.stamp.wrapping_add(1);
        let token = Token(entries.stamp << INDEX_BITS | entries.slab.vacant_key());
        let halves = [(); 2].map(|()| Half {
            readiness: Readiness::Ready,
            waiters: Vec::new(),
            priority: None,
            swept_at: Instant::ZERO,
        });
        entries.slab.insert(Entry { token, halves });
        self.count.fetch_add(1, Ordering::Relaxed);
        Ok(token)
    }

    pub fn remove(&self, token: Token) {
        let mut entries = self.entries.lock();
        let entry = entries.slab.remove(index_of(token));
        for half in &entry.halves {
            self.recount(half.priority, None);
        }
        self.count.fetch_sub(1, Ordering::Relaxed);
        // A waker's destructor may be user code, so the lock is released before the entry is
        // dropped.
        drop(entries);
    }

    pub fn with<R>(&self, token: Token, direction: Direction, f: impl FnOnce(&mut Half) -> R) -> R {
        let mut entries = self.entries.lock();
        let half = &mut entries.slab[index_of(token)].halves[direction as usize];
        let (before, result) = (half.priority, f(half));
        self.recount(before, half.priority);
        result
    }

    #[inline]
    fn recount(&self, before: Option<Priority>, after: Option<Priority>) {
        for (priority, change) in [(before, -1), (after, 1)] {
            if let Some(count) = priority.map(|priority| &self.waiting[priority.rank()]) {
                let changed = count.load(Ordering::Relaxed).wrapping_add_signed(change);
                count.store(changed, Ordering::Relaxed);
            }
        }
    }

    fn len(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    /// Records the reports, and moves the wakers that they concern into `woken`.
    fn record(&self, reports: impl Iterator<Item = Report>, woken: &mut VecDeque<Waker>) {
        let mut entries = self.entries.lock();
        for Report { token, halves } in reports {
            let entry = entries.slab.get_mut(index_of(token)).filter(|entry| entry.token == token);
            for (half, reported) in entry.into_iter().flat_map(|e| &mut e.halves).zip(halves) {
                if reported != Readiness::Blocked {
                    half.readiness = half.readiness.max(reported);
                    self.recount(half.priority.take(), None);
                    woken.extend(half.waiters.drain(..));
                }
            }
        }
    }
}

pub struct Reactor {
    poller: Poller,
    sources: Arc<Sources>,
    /// The wakers of ready sources, until they are woken.
    woken: RefCell<VecDeque<Waker>>,
    /// How many full batches in a row have been recorded.
    streak: Cell<usize>,
}

impl Reactor {
    pub fn new() -> io::Result<(Reactor, Box<dyn Unpark>)> {
        let (poller, registry, unparker) = Poller::new()?;
        let sources = Arc::new(Sources {
            registry,
            entries: Mutex::default(),
            count: 0.into(),
            waiting: Default::default(),
        });
        Ok((Reactor { poller, sources, woken: RefCell::default(), streak: Cell::new(0) }, unparker))
    }

    pub fn poller(&self) -> &Poller {
        &self.poller
    }

    #[cfg(unix)]
    pub fn descriptor(&self) -> std::os::fd::BorrowedFd<'_> {
        std::os::fd::AsFd::as_fd(&self.sources.registry)
    }

    pub(super) fn sources(&self) -> &Arc<Sources> {
        &self.sources
    }

    pub(super) fn has_sources(&self) -> bool {
        self.sources.len() > 0
    }

    /// Whether anything waits for the source. It is `None` once the source is gone.
    pub fn has_waiters(&self, token: Token) -> Option<bool> {
        let entries = self.sources.entries.lock();
        let entry = entries.slab.get(index_of(token)).filter(|entry| entry.token == token)?;
        Some(entry.halves.iter().any(|half| !half.waiters.is_empty()))
    }

    pub(super) fn has_waiter_above(&self, priority: Priority) -> bool {
        self.sources.waiting[..priority.rank()]
            .iter()
            .any(|count| count.load(Ordering::Relaxed) > 0)
    }

    /// Records the poller's reports. Returns whether the poller should be polled again at once.
    ///
    /// Polling stops once the batches could have held every source, or a flood would never end.
    pub(super) fn record_reports(&self) -> bool {
        let was_full = self
            .poller
            .take_reports(|reports| self.sources.record(reports, &mut self.woken.borrow_mut()));
        let has_more = was_full && self.streak.get() < self.sources.len() / BATCH;
        self.streak.set(if has_more { self.streak.get() + 1 } else { 0 });
        has_more
    }

    pub(super) fn has_woken(&self) -> bool {
        !self.woken.borrow().is_empty()
    }

    pub(super) fn pop_woken(&self) -> Option<Waker> {
        self.woken.borrow_mut().pop_front()
    }

    /// Calls `visit` with every waker that waits for a source.
    pub fn survey(&self, mut visit: impl FnMut(&Waker)) {
        let entries = self.sources.entries.lock();
        let halves = entries.slab.iter().flat_map(|(_, entry)| &entry.halves);
        for waker in halves.flat_map(|half| &half.waiters) {
            visit(waker);
        }
    }

    /// Removes and returns every waker that waits for a source.
    pub fn take_waiters(&self) -> Vec<Waker> {
        let mut entries = self.sources.entries.lock();
        let halves = entries.slab.iter_mut().flat_map(|(_, entry)| &mut entry.halves);
        halves.flat_map(|half| half.waiters.drain(..)).chain(self.woken.take()).collect()
    }
}
