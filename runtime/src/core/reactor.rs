//! Waiting in mio, and telling sources what it reported.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;

use mio::event::Event;
use mio::{Events, Poll, Registry, Token};
use parking_lot::Mutex;
use slab::Slab;

use super::Core;
use crate::ground::instant::Instant;
use crate::ground::sys::WaitTimer;

const WAKER: Token = Token(usize::MAX);
const ALARM: Token = Token(usize::MAX - 1);
const EVENTS_PER_POLL: usize = 256;

/// A token is an index below a stamp, so a late event cannot reach a slot's next source.
const INDEX_BITS: u32 = 24;
const MAX_SOURCES: usize = (1 << INDEX_BITS) - 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// What is known of one direction of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readiness {
    Blocked,
    Ready,
    /// Closed or failed: no further event will come, so a short read proves nothing.
    Ended,
}

pub struct Half {
    pub readiness: Readiness,
    pub waiters: Vec<Waker>,
    pub swept_at: Instant,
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
}

fn index_of(token: Token) -> usize {
    token.0 % (1 << INDEX_BITS)
}

impl Sources {
    /// A new source counts as ready, which spares its first operation a wait.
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
            swept_at: Instant::DAWN,
        });
        entries.slab.insert(Entry { token, halves });
        self.count.fetch_add(1, Ordering::Relaxed);
        Ok(token)
    }

    pub fn remove(&self, token: Token) {
        let entry = self.entries.lock().slab.remove(index_of(token));
        self.count.fetch_sub(1, Ordering::Relaxed);
        drop(entry);
    }

    pub fn with<R>(&self, token: Token, direction: Direction, f: impl FnOnce(&mut Half) -> R) -> R {
        f(&mut self.entries.lock().slab[index_of(token)].halves[direction as usize])
    }

    pub fn is_empty(&self) -> bool {
        self.count.load(Ordering::Relaxed) == 0
    }

    /// Records the reports, and moves the wakers that they concern into `woken`.
    fn record(&self, reports: impl Iterator<Item = Report>, woken: &mut Vec<Waker>) {
        let mut entries = self.entries.lock();
        for Report { token, halves } in reports {
            let entry = entries.slab.get_mut(index_of(token)).filter(|entry| entry.token == token);
            for (half, reported) in entry.into_iter().flat_map(|e| &mut e.halves).zip(halves) {
                if reported != Readiness::Blocked {
                    half.readiness = half.readiness.max(reported);
                    woken.append(&mut half.waiters);
                }
            }
        }
    }
}

struct Report {
    token: Token,
    halves: [Readiness; 2],
}

impl Report {
    fn of(event: &Event) -> Report {
        let readiness = |is_ready, is_closed| match is_closed || event.is_error() {
            true => Readiness::Ended,
            false if is_ready => Readiness::Ready,
            false => Readiness::Blocked,
        };
        let read = readiness(event.is_readable(), event.is_read_closed());
        let write = readiness(event.is_writable(), event.is_write_closed());
        Report { token: event.token(), halves: [read, write] }
    }
}

/// Shared with the thread that waits on behalf of an embedded loop, if there is one.
pub struct Poller {
    poll: Poll,
    events: Events,
    alarm: WaitTimer,
    /// What waits have reported, until the loop's thread records it.
    reports: Vec<Report>,
}

impl Poller {
    /// Blocks until an event, a signal or `deadline`, which is on the OS clock.
    pub fn wait(&mut self, deadline: Instant) {
        // Reports that the watcher thread took on its way out will not be repeated.
        let timeout =
            self.set_alarm(if self.reports.is_empty() { deadline } else { Instant::DAWN });
        match self.poll.poll(&mut self.events, timeout) {
            Ok(()) => {
                let events = self.events.iter().filter(|e| ![WAKER, ALARM].contains(&e.token()));
                self.reports.extend(events.map(Report::of));
            }
            // The caller works the deadline out afresh, so signals neither stretch nor cut it.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => panic!("frameloop: cannot wait for events: {error}"),
        }
    }

    /// Returns the timeout that a wait needs besides.
    pub fn set_alarm(&mut self, deadline: Instant) -> Option<std::time::Duration> {
        self.alarm.set(deadline).expect("frameloop: the system refused to set a timer")
    }
}

pub struct Reactor {
    pub poller: Arc<Mutex<Poller>>,
    pub sources: Arc<Sources>,
    /// Kept between polls for its allocation.
    woken: Cell<Vec<Waker>>,
    pub polls: Cell<u64>,
}

impl Reactor {
    pub fn new() -> io::Result<(Reactor, mio::Waker)> {
        let poll = Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let waker = mio::Waker::new(&registry, WAKER)?;
        let alarm = WaitTimer::new(&registry, ALARM)?;
        let events = Events::with_capacity(EVENTS_PER_POLL);
        let reactor = Reactor {
            poller: Arc::new(Mutex::new(Poller { poll, events, alarm, reports: Vec::new() })),
            sources: Arc::new(Sources { registry, entries: Mutex::default(), count: 0.into() }),
            woken: Cell::default(),
            polls: Cell::new(0),
        };
        Ok((reactor, waker))
    }

    /// The wakers of everything that waits for a source.
    pub(super) fn take_waiters(&self) -> Vec<Waker> {
        let mut entries = self.sources.entries.lock();
        let halves = entries.slab.iter_mut().flat_map(|(_, entry)| &mut entry.halves);
        halves.flat_map(|half| half.waiters.drain(..)).collect()
    }
}

impl Core {
    /// Waits for I/O until `deadline` on the OS clock, and wakes whoever it concerns.
    pub fn poll_io(&self, deadline: Instant) {
        let reactor = &self.reactor;
        reactor.polls.set(reactor.polls.get() + 1);
        let mut poller = reactor.poller.lock();
        poller.wait(deadline);
        if poller.reports.is_empty() {
            return;
        }
        let mut woken = reactor.woken.take();
        reactor.sources.record(poller.reports.drain(..), &mut woken);
        drop(poller);
        if deadline != Instant::DAWN {
            // The tasks about to be queued take their age from this.
            self.synchronize();
        }
        woken.drain(..).for_each(|waker| self.wake_foreign(waker));
        reactor.woken.set(woken);
    }
}
