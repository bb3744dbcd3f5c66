//! Keeping the operations on one file in the order in which they started, across the process.
//!
//! Each change is numbered and queued as it starts. Before any operation touches the file, it makes
//! the queued changes that have a lower number, or waits for the thread that is making them. So
//! nothing waits for a job that has no thread, and no two threads wait for each other.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::system::{self, FileId};
use crate::sys::PerProcess;

static QUEUES: PerProcess<Mutex<HashMap<Key, Weak<Queue>>>> = PerProcess::new(Mutex::default);

/// A number above that of every change that has started so far.
pub fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::SeqCst)
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// This key is for changes that start from a path, since only a pool thread may ask which file
    /// that is.
    Path(PathBuf),
    /// This key is for changes through an open file.
    File(FileId),
}

/// The changes to one path or file that have not ended. A default one is shared with nobody.
#[derive(Default)]
pub struct Queue {
    key: Option<Key>,
    changes: Mutex<BTreeMap<u64, Arc<Change>>>,
    /// Rises whenever bytes that were read earlier may have become out of date.
    version: AtomicU64,
}

pub struct Change {
    pub number: u64,
    /// This stays locked while the work runs. The work is passed its number.
    work: Mutex<Option<Work>>,
}

type Work = Box<dyn FnOnce(u64) + Send>;

impl Queue {
    pub fn of_path(path: &Path) -> Arc<Queue> {
        Queue::of(Key::Path(std::path::absolute(path).unwrap_or_else(|_| path.to_owned())))
    }

    fn of(key: Key) -> Arc<Queue> {
        let mut queues = QUEUES.get().lock();
        queues.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (changes, version) = Default::default();
            let queue = Arc::new(Queue { key: Some(key.clone()), changes, version });
            queues.insert(key, Arc::downgrade(&queue));
            queue
        })
    }

    /// Queues `work`, which must begin with [`Order::catch_up`]. The caller must see that it is run.
    pub fn push(&self, work: impl FnOnce(u64) + Send + 'static) -> Arc<Change> {
        let mut changes = self.changes.lock();
        let change =
            Arc::new(Change { number: next_number(), work: Mutex::new(Some(Box::new(work))) });
        changes.insert(change.number, change.clone());
        change
    }

    /// Makes `change`, or waits for the thread that is making it.
    pub fn run(&self, change: &Change) {
        let mut work = change.work.lock();
        if let Some(work) = work.take() {
            work(change.number);
        }
        self.changes.lock().remove(&change.number);
    }

    /// Tells readers that what they hold is out of date. Call it after the change is queued.
    pub fn invalidate(&self) {
        self.version.fetch_add(1, Ordering::SeqCst);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let Some(key) = &self.key else { return };
        let mut queues = QUEUES.get().lock();
        // A new queue may have taken the key already.
        if queues.get(key).is_some_and(|queue| queue.strong_count() == 0) {
            queues.remove(key);
        }
    }
}

/// The two queues whose changes an operation must follow. A default one follows nobody else's.
#[derive(Clone, Default)]
pub struct Order {
    pub path: Arc<Queue>,
    pub file: Arc<Queue>,
}

impl Order {
    pub fn new(path: Option<&Path>, id: Option<FileId>) -> Order {
        let file = id.map(|id| Queue::of(Key::File(id))).unwrap_or_default();
        Order { path: path.map(Queue::of_path).unwrap_or_default(), file }
    }

    /// The order of whatever is at `path`. It blocks. Gives `None` for a pipe or a device, where one
    /// operation may wait for a later one.
    pub fn at(path: &Path) -> Option<Order> {
        match system::look_up(path) {
            Ok(None) => None,
            found => Some(Order::new(Some(path), found.ok().flatten())),
        }
    }

    #[inline]
    pub fn version(&self) -> u64 {
        self.path.version.load(Ordering::Acquire) + self.file.version.load(Ordering::Acquire)
    }

    pub fn has_changes(&self) -> bool {
        self.oldest().is_some()
    }

    /// Blocks until every change with a number below `number` has been made.
    pub fn catch_up(&self, number: u64) {
        while let Some((queue, change)) = self.oldest().filter(|(_, old)| old.number < number) {
            queue.run(&change);
        }
    }

    fn oldest(&self) -> Option<(&Queue, Arc<Change>)> {
        let queues = [&*self.path, &*self.file].into_iter();
        queues
            .filter_map(|queue| Some((queue, queue.changes.lock().values().next()?.clone())))
            .min_by_key(|(_, change)| change.number)
    }
}

/// Like [`Order::catch_up`], for every file in `directory` that is open or being changed.
pub fn catch_up_in(directory: &Path, number: u64) {
    let Ok(directory) = std::path::absolute(directory) else { return };
    let keys: Vec<_> = QUEUES.get().lock().keys().cloned().collect();
    for key in keys {
        if let Key::Path(path) = &key
            && path.parent() == Some(&directory)
            && let Some(order) = Order::at(path)
        {
            order.catch_up(number);
        }
    }
}
