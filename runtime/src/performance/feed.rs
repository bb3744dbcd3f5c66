//! Handing entries to observers, and the buffer for those who come late.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::entry::Entry;
use crate::core::callbacks::{Key, Observer, Registry};
use crate::core::tasks::spawn;
use crate::core::{Core, Local, Location};
use crate::ground::priority::Priority;

/// Of each of the two kinds: what the loop noticed, and what the app marked.
const BUFFERED: usize = 200;

#[derive(Default)]
pub struct Feed {
    /// Apart, so that a stream of marks cannot push out the one long task.
    noticed: RefCell<VecDeque<(u64, Entry)>>,
    marked: RefCell<VecDeque<(u64, Entry)>>,
    last_serial: Cell<u64>,
    subscribers: Registry<Rc<Subscriber>>,
}

impl Local for Feed {
    fn new(_: &Core) -> Self {
        Feed::default()
    }

    /// The monitor keeps the feed beyond the loop's end.
    fn release(&self, _: &Core) {
        self.subscribers.clear();
    }
}

impl Feed {
    pub fn has_observers(&self) -> bool {
        !self.subscribers.is_empty()
    }

    pub fn subscribe(&self, core: &Core, at: Location, mut f: impl FnMut(&Entry) + 'static) -> Key {
        let observer = Observer::new(at, move |entries| entries.iter().for_each(&mut f));
        let subscriber = Rc::new(Subscriber { observer, is_queued: Cell::new(false) });
        self.buffered().into_iter().for_each(|entry| subscriber.push(core, entry));
        self.subscribers.insert(at, subscriber)
    }

    pub fn unsubscribe(&self, key: Key) {
        if let Some(subscriber) = self.subscribers.remove(key) {
            subscriber.observer.discard_entries();
        }
    }

    pub fn publish(&self, core: &Core, entry: Entry) {
        // Slow observers that were told of their own slowness would be slow again, without end.
        let is_observers_own = matches!(&entry, Entry::LongTask(task)
            if self.subscribers.iter().any(|(_, subscriber)| subscriber.location() == task.location));
        for (_, subscriber) in self.subscribers.iter().filter(|_| !is_observers_own) {
            subscriber.push(core, entry.clone());
        }
        let is_marked = matches!(entry, Entry::Mark(_) | Entry::Measure(_));
        let mut buffer = if is_marked { &self.marked } else { &self.noticed }.borrow_mut();
        if buffer.len() == BUFFERED {
            buffer.pop_front();
        }
        self.last_serial.set(self.last_serial.get() + 1);
        buffer.push_back((self.last_serial.get(), entry));
    }

    pub fn buffered(&self) -> Vec<Entry> {
        let mut all: Vec<_> =
            self.noticed.borrow().iter().chain(&*self.marked.borrow()).cloned().collect();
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

    /// While the loop is full, entries wait for the next that finds room.
    fn queue_delivery(self: &Rc<Self>, core: &Core) {
        if self.observer.undelivered() == 0
            || core.tasks().is_full()
            || self.is_queued.replace(true)
        {
            return;
        }
        let (subscriber, location) = (self.clone(), self.observer.location());
        spawn::post(core, Priority::default(), location, move |core| {
            // Counted first, so that what the callback marks waits for another task.
            for _ in 0..subscriber.observer.undelivered() {
                core.isolate(location, || subscriber.observer.deliver(1));
            }
            subscriber.is_queued.set(false);
            subscriber.queue_delivery(core);
        });
    }
}
