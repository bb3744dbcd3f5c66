//! Every loop of the process, so that a waker, which holds only numbers, can find its own.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::{fmt, io};

use super::inbox::Outbox;
use super::shared::Remote;
use crate::reactor::Unpark;
use crate::sys::PerProcess;
use crate::task::{LoopId, LoopTag, MAX_LOOPS, WakerId};
use crate::util::btree::BTreeMap;

/// The lock is std's, since a wake never allocates and `parking_lot` may when a thread first waits.
static LOOPS: PerProcess<RwLock<BTreeMap<LoopTag, Arc<Remote>>>> = PerProcess::new(RwLock::default);

/// This counts on across a `fork`, so that the parent's wakers do not name the child's loops.
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

#[derive(Debug)]
struct TooManyLoops;

impl fmt::Display for TooManyLoops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a process holds at most {MAX_LOOPS} loops")
    }
}

impl std::error::Error for TooManyLoops {}

pub fn register(outbox: Outbox, unparker: Box<dyn Unpark>) -> io::Result<Arc<Remote>> {
    let mut loops = LOOPS.get().write().unwrap_or_else(PoisonError::into_inner);
    // Tags are reused as late as possible, so that a stale waker seldom reaches a new loop.
    let id = (NEXT_ID.load(Ordering::Relaxed)..)
        .take(MAX_LOOPS)
        .map(LoopId)
        .find(|id| !loops.contains_key(&id.tag()))
        .ok_or_else(|| io::Error::other(TooManyLoops))?;
    NEXT_ID.store(id.0 + 1, Ordering::Relaxed);
    let remote = Arc::new(Remote::new(id, outbox, unparker));
    loops.insert(id.tag(), remote.clone());
    Ok(remote)
}

pub(super) fn unregister(id: LoopId) {
    LOOPS.get().write().unwrap_or_else(PoisonError::into_inner).remove(&id.tag());
}

/// Wakes a task from outside its loop. If the loop is gone, nothing happens.
#[inline(never)]
pub fn wake(tag: LoopTag, task: WakerId) {
    if let Some(remote) = find_tag(tag) {
        remote.wake(task);
    }
}

/// The loop with this id, unless it is gone.
pub fn find(id: LoopId) -> Option<Arc<Remote>> {
    find_tag(id.tag()).filter(|remote| remote.id() == id)
}

pub fn find_tag(tag: LoopTag) -> Option<Arc<Remote>> {
    LOOPS.get().read().unwrap_or_else(PoisonError::into_inner).get(&tag).cloned()
}
