//! Observers, the buffer for those who come late, and the app's own marks.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::entry::{Entry, Mark, Measure};
use super::monitor::Monitor;
use crate::core::lent::Lent;
use crate::core::locals::Local;
use crate::core::{Core, Location, WeakCore, context};
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;

/// Of each of the two kinds: what the loop noticed, and what the app marked.
const BUFFERED: usize = 200;

/// Calls `f` with each [`Entry`], starting with those in the buffer, in a later task.
///
/// An observer makes each task cost more, since the loop then also times queueing and microtasks.
/// To look without that cost, use [`entries`].
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn observe(f: impl FnMut(&Entry) + 'static) -> PerformanceObserver {
    let location = std::panic::Location::caller();
    context::with("performance::observe", |core| {
        let feed = core.local::<Feed>();
        let observer = Rc::new(Subscriber {
            location,
            callback: Lent::new(Box::new(f)),
            undelivered: RefCell::new(feed.buffered().into()),
        });
        if !observer.undelivered.borrow().is_empty() {
            observer.queue_delivery(core);
        }
        let serial = feed.next_serial();
        feed.observers.borrow_mut().insert(serial, observer);
        core.review_probe();
        PerformanceObserver { core: core.this.clone(), serial }
    })
}

/// What is in the buffer, oldest first: the last 200 entries that the loop made, and the last 200
/// marks and measures.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "getEntries")]
pub fn entries() -> Vec<Entry> {
    context::with("performance::entries", |core| core.local::<Feed>().buffered())
}

/// Names this moment, for observers and the timeline. Returns it, to [`measure`] from.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn mark(name: &str) -> Instant {
    context::with("performance::mark", |core| {
        let time = core.clock.now();
        Monitor::record(core, Entry::Mark(Mark { name: name.to_owned(), time }));
        time
    })
}

/// Names the time from `start` until now, for observers and the timeline. Returns its length.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn measure(name: &str, start: Instant) -> Duration {
    context::with("performance::measure", |core| {
        let duration = core.clock.now() - start;
        Monitor::record(core, Entry::Measure(Measure { name: name.to_owned(), start, duration }));
        duration
    })
}

/// What [`observe`] returns. Dropping it does not disconnect it.
#[derive(Clone)]
pub struct PerformanceObserver {
    core: WeakCore,
    serial: u64,
}

impl PerformanceObserver {
    /// Drops the observer, and the entries that it has not been given.
    pub fn disconnect(&self) {
        let Some(feed) = self.core.get().and_then(|core| core.existing_local::<Feed>()) else {
            return;
        };
        let observer = feed.observers.borrow_mut().remove(&self.serial);
        observer.iter().for_each(|observer| observer.undelivered.borrow_mut().clear());
    }
}

impl fmt::Debug for PerformanceObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerformanceObserver").finish_non_exhaustive()
    }
}

struct Subscriber {
    location: Location,
    callback: Lent<dyn FnMut(&Entry)>,
    undelivered: RefCell<VecDeque<Entry>>,
}

impl Subscriber {
    fn queue_delivery(self: &Rc<Self>, core: &Core) {
        let observer = self.clone();
        core.post(Priority::default(), self.location, move |core| {
            // Counted first, so that what the callback marks waits for another task.
            let count = observer.undelivered.borrow().len();
            let next = || observer.undelivered.borrow_mut().pop_front();
            for entry in std::iter::from_fn(next).take(count) {
                core.isolate(observer.location, || observer.callback.with(|f| f(&entry)));
            }
            if !observer.undelivered.borrow().is_empty() {
                observer.queue_delivery(core);
            }
        });
    }
}

#[derive(Default)]
pub(super) struct Feed {
    /// Apart, so that a stream of marks cannot push out the one long task.
    noticed: RefCell<VecDeque<(u64, Entry)>>,
    marked: RefCell<VecDeque<(u64, Entry)>>,
    observers: RefCell<BTreeMap<u64, Rc<Subscriber>>>,
    last_serial: Cell<u64>,
}

impl Local for Feed {
    fn new(_: &Core) -> Self {
        Feed::default()
    }

    fn release(&self, core: &Core) {
        for observer in self.observers.take().into_values() {
            core.isolate(observer.location, || drop(observer));
        }
    }
}

impl Feed {
    pub fn has_observers(&self) -> bool {
        !self.observers.borrow().is_empty()
    }

    pub fn publish(&self, core: &Core, entry: Entry) {
        let observers = self.observers.borrow();
        // Slow observers that were told of their own slowness would be slow again, without end.
        let is_observers_own = matches!(&entry, Entry::LongTask(task)
            if observers.values().any(|observer| observer.location == task.location));
        for observer in observers.values().filter(|_| !is_observers_own) {
            if observer.undelivered.borrow().is_empty() {
                observer.queue_delivery(core);
            }
            observer.undelivered.borrow_mut().push_back(entry.clone());
        }
        let is_marked = matches!(entry, Entry::Mark(_) | Entry::Measure(_));
        let mut buffer = if is_marked { &self.marked } else { &self.noticed }.borrow_mut();
        if buffer.len() == BUFFERED {
            buffer.pop_front();
        }
        buffer.push_back((self.next_serial(), entry));
    }

    fn buffered(&self) -> Vec<Entry> {
        let mut all: Vec<_> =
            self.noticed.borrow().iter().chain(&*self.marked.borrow()).cloned().collect();
        all.sort_by_key(|(serial, _)| *serial);
        all.into_iter().map(|(_, entry)| entry).collect()
    }

    fn next_serial(&self) -> u64 {
        self.last_serial.set(self.last_serial.get() + 1);
        self.last_serial.get()
    }
}
