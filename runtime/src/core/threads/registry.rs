//! Every loop of the process, so that a waker, which holds only numbers, can find its own.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, PoisonError, RwLock};

use super::inbox::Outbox;
use super::remote::Remote;
use crate::core::tasks::{LoopId, LoopTag, MAX_LOOPS, TaskId};
use crate::core::waiting::Unpark;

struct Loops {
    by_tag: BTreeMap<LoopTag, Arc<Remote>>,
    next_id: u64,
}

/// A wake never allocates, and `parking_lot` may when a thread first waits for one of its locks.
static LOOPS: RwLock<Loops> = RwLock::new(Loops { by_tag: BTreeMap::new(), next_id: 0 });

pub fn register(outbox: Outbox, unparker: Box<dyn Unpark>) -> io::Result<Arc<Remote>> {
    let mut loops = LOOPS.write().unwrap_or_else(PoisonError::into_inner);
    // Tags go round before any is used again, so old wakers seldom meet a new loop.
    let id = (loops.next_id..)
        .take(MAX_LOOPS)
        .map(LoopId)
        .find(|id| !loops.by_tag.contains_key(&id.tag()))
        .ok_or_else(|| io::Error::other(format!("a process holds at most {MAX_LOOPS} loops")))?;
    loops.next_id = id.0 + 1;
    let remote = Arc::new(Remote::new(id, outbox, unparker));
    loops.by_tag.insert(id.tag(), remote.clone());
    Ok(remote)
}

pub(super) fn unregister(id: LoopId) {
    LOOPS.write().unwrap_or_else(PoisonError::into_inner).by_tag.remove(&id.tag());
}

/// Wakes a task from outside its loop. If the loop is gone, nothing happens.
#[inline(never)]
pub fn wake(tag: LoopTag, task: TaskId) {
    if let Some(remote) = find_tag(tag) {
        remote.wake(task);
    }
}

/// The loop with this id, unless it is gone.
pub fn find(id: LoopId) -> Option<Arc<Remote>> {
    find_tag(id.tag()).filter(|remote| remote.id() == id)
}

pub fn find_tag(tag: LoopTag) -> Option<Arc<Remote>> {
    LOOPS.read().unwrap_or_else(PoisonError::into_inner).by_tag.get(&tag).cloned()
}

/// Whether a handle, a worker or a job has a way to the loop, besides the loop and this registry.
pub fn is_shared(remote: &Arc<Remote>) -> bool {
    Arc::strong_count(remote) > 2
}
