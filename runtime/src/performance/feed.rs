//! Delivers entries to observers, and buffers the latest for observers that are added later.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::entry::Entry;
use super::monitor::Monitor;
use crate::core::callbacks::{CallbackHandle, CallbackList, Key, Observer, Registry};
use crate::core::context::{self, WeakCore};
use crate::core::probe::Note;
use crate::core::{Core, Local, Location};
use crate::sched::priority::Priority;
use crate::task::spawn;

/// The capacity of each of the two buffers.
const BUFFERED: usize = 200;

/// Calls `f` with each [`Entry`], starting with those in the buffer, in a later task.
///
/// An observer makes each task cost more, since the loop then also times queueing and microtasks.
/// To look without that cost, use [`entries`].
///
/// Observers run at the default priority. They are not told of their own long tasks, which are only in
/// the buffer. Cancelling the handle drops the observer, and the entries that it has not been given.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn observe(f: impl FnMut(&Entry) + 'static) -> CallbackHandle {
    let location = std::panic::Location::caller();
    context::with("performance::observe", |core| {
        let feed = &Monitor::of(core).feed;
        let key = feed.subscribe(core, location, f);
        core.probe().note(Note::Review);
        CallbackHandle::of_entry(feed, key)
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
    context::with("performance::entries", |core| Monitor::of(core).feed.buffered())
}

pub struct Feed {
    core: WeakCore,
    /// The loop's entries are kept apart from the app's, so that many marks cannot evict a long task.
    from_loop: RefCell<VecDeque<(u64, Entry)>>,
    from_app: RefCell<VecDeque<(u64, Entry)>>,
    last_serial: Cell<u64>,
    subscribers: Registry<Rc<Subscriber>>,
}

impl Local for Feed {
    fn new(core: &Core) -> Self {
        let (from_loop, from_app, last_serial, subscribers) = Default::default();
        Feed { core: WeakCore::of(core), from_loop, from_app, last_serial, subscribers }
    }

    /// The monitor keeps the feed beyond the loop's end, so the observers must be dropped here.
    fn release(&self, _: &Core) {
        self.subscribers.clear();
    }
}

impl CallbackList for Feed {
    fn cancel(self: Rc<Self>, key: Key) {
        self.core.update(|_| {
            if let Some(subscriber) = self.subscribers.remove(key) {
                subscriber.observer.discard_entries();
            }
        });
    }

    fn contains(&self, key: Key) -> bool {
        self.subscribers.contains(key)
    }

    fn set_keep_alive(&self, key: Key, keep_alive: bool) {
        self.core.update(|_| self.subscribers.hold_current_loop(key, keep_alive, "an observer"));
    }
}

impl Feed {
    pub fn has_observers(&self) -> bool {
        !self.subscribers.is_empty()
    }

    fn subscribe(&self, core: &Core, at: Location, mut f: impl FnMut(&Entry) + 'static) -> Key {
        let observer = Observer::new(at, move |entries| {
            for entry in &entries {
                f(entry);
            }
        });
        let subscriber = Rc::new(Subscriber { observer, is_queued: Cell::new(false) });
        for entry in self.buffered() {
            subscriber.push(core, entry);
        }
        self.subscribers.insert(at, subscriber)
    }

    pub fn publish(&self, core: &Core, entry: Entry) {
        // Reporting a slow observer's task to that observer would make another long task, without end.
        let is_observers_own = matches!(&entry, Entry::LongTask(task)
            if self.subscribers.iter().any(|(_, subscriber)| subscriber.location() == task.location));
        for (_, subscriber) in self.subscribers.iter().filter(|_| !is_observers_own) {
            subscriber.push(core, entry.clone());
        }
        let is_marked = matches!(entry, Entry::Mark(_) | Entry::Measure(_));
        let mut buffer = if is_marked { &self.from_app } else { &self.from_loop }.borrow_mut();
        if buffer.len() == BUFFERED {
            buffer.pop_front();
        }
        self.last_serial.set(self.last_serial.get() + 1);
        buffer.push_back((self.last_serial.get(), entry));
    }

    fn buffered(&self) -> Vec<Entry> {
        let mut all: Vec<_> =
            self.from_loop.borrow().iter().chain(&*self.from_app.borrow()).cloned().collect();
        all.sort_by_key(|(serial, _)| *serial);
        all.into_iter().map(|(_, entry)| entry).collect()
    }
}

struct Subscriber {
    observer: Observer<Entry>,
    /// Whether a task that delivers is queued or running.
    is_queued: Cell<bool>,
}

impl Subscriber {
    fn push(self: &Rc<Self>, core: &Core, entry: Entry) {
        self.observer.push(entry);
        self.queue_delivery(core);
    }

    /// While the task table is full, entries stay queued until a later entry finds room for a task.
    fn queue_delivery(self: &Rc<Self>, core: &Core) {
        if self.observer.undelivered() == 0
            || core.tasks().is_full()
            || self.is_queued.replace(true)
        {
            return;
        }
        let (subscriber, location) = (self.clone(), self.observer.location());
        spawn::post(core, Priority::default(), location, move |core| {
            // The count is taken first, so that the callback's own marks wait for another task.
            for _ in 0..subscriber.observer.undelivered() {
                core.isolate(location, || subscriber.observer.deliver(1));
            }
            subscriber.is_queued.set(false);
            subscriber.queue_delivery(core);
        });
    }
}
