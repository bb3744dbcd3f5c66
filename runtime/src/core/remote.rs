//! The part of a loop that other threads can reach, and the registry by which wakers find it.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::RwLock;

use super::Core;
use super::ids::{LoopId, LoopTag, MAX_LOOPS, TaskId};
use super::inbox::Outbox;
use crate::ground::doorbell::{Doorbell, Reason, Rung};
use crate::ground::sync::Mutex;
use crate::ground::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The runtime's own housekeeping, done between tasks.
pub type Chore = Box<dyn FnOnce(&Core) + Send>;

/// What is never refused, unlike a post.
#[derive(Default)]
struct Noticeboard {
    woken: Vec<TaskId>,
    /// The same tasks again, so that waking one twice adds nothing.
    already_woken: HashSet<TaskId>,
    chores: Vec<Chore>,
}

/// Ends the loop's wait for events, or its next.
pub trait Interrupt {
    fn interrupt(&self);
}

impl Interrupt for mio::Waker {
    fn interrupt(&self) {
        self.wake().expect("frameloop: the system refused to wake the loop");
    }
}

pub struct Remote<W = mio::Waker> {
    pub id: LoopId,
    pub thread: ThreadId,
    pub doorbell: Doorbell,
    pub outbox: Outbox,
    /// Whether posts should note when they were sent.
    pub times_posts: AtomicBool,
    /// `None` once the loop is gone.
    board: Mutex<Option<Noticeboard>>,
    keep_alives: AtomicUsize,
    waker: W,
}

struct Registry {
    loops: BTreeMap<LoopTag, Arc<Remote>>,
    next_id: u64,
}

static REGISTRY: RwLock<Registry> = RwLock::new(Registry { loops: BTreeMap::new(), next_id: 0 });

/// Wakes a task from outside its loop. If the loop is gone, nothing happens.
#[inline(never)]
pub fn wake(tag: LoopTag, task: TaskId) {
    if let Some(remote) = find_tag(tag) {
        remote.wake(task);
    }
}

/// The loop with this id, unless it is gone.
pub fn find(id: LoopId) -> Option<Arc<Remote>> {
    find_tag(id.tag()).filter(|remote| remote.id == id)
}

fn find_tag(tag: LoopTag) -> Option<Arc<Remote>> {
    REGISTRY.read().loops.get(&tag).cloned()
}

impl Remote {
    pub fn register(outbox: Outbox, waker: mio::Waker) -> io::Result<Arc<Remote>> {
        let mut registry = REGISTRY.write();
        // Tags go round before any is used again, so old wakers seldom meet a new loop.
        let id = (registry.next_id..)
            .take(MAX_LOOPS)
            .map(LoopId)
            .find(|id| !registry.loops.contains_key(&id.tag()))
            .ok_or_else(|| {
                io::Error::other(format!("a process holds at most {MAX_LOOPS} loops"))
            })?;
        registry.next_id = id.0 + 1;
        let remote = Arc::new(Remote::new(id, outbox, waker));
        registry.loops.insert(id.tag(), remote.clone());
        Ok(remote)
    }

    /// Returns the chores that were left.
    pub fn unregister(&self) -> Vec<Chore> {
        REGISTRY.write().loops.remove(&self.id.tag());
        self.close()
    }
}

impl<W: Interrupt> Remote<W> {
    pub fn new(id: LoopId, outbox: Outbox, waker: W) -> Self {
        Remote {
            id,
            thread: thread::current().id(),
            doorbell: Doorbell::asleep(),
            outbox,
            times_posts: AtomicBool::new(false),
            board: Mutex::new(Some(Noticeboard::default())),
            keep_alives: AtomicUsize::new(0),
            waker,
        }
    }

    pub fn close(&self) -> Vec<Chore> {
        self.board.lock().take().unwrap_or_default().chores
    }

    pub fn wake(&self, task: TaskId) {
        self.pin_up(Reason::Wake, |board| {
            if board.already_woken.insert(task) {
                board.woken.push(task);
            }
        });
    }

    #[inline]
    pub fn ring(&self, reason: Reason) {
        if self.doorbell.ring(reason) == Rung::MustWake {
            self.interrupt_wait();
        }
    }

    /// Ends the current wait on the loop's descriptor, or the next.
    pub fn interrupt_wait(&self) {
        self.waker.interrupt();
    }

    /// Returns whether the loop is still there. If not, `chore` is dropped.
    pub fn send_chore(&self, chore: impl FnOnce(&Core) + Send + 'static) -> bool {
        let mut chore: Option<Chore> = Some(Box::new(chore));
        self.pin_up(Reason::Chore, |board| board.chores.extend(chore.take()));
        chore.is_none()
    }

    fn pin_up(&self, reason: Reason, add: impl FnOnce(&mut Noticeboard)) {
        let is_open = self.board.lock().as_mut().map(add).is_some();
        if is_open {
            self.ring(reason);
        }
    }

    pub fn take_woken(&self) -> Vec<TaskId> {
        self.doorbell.answer(Reason::Wake);
        let Some(board) = &mut *self.board.lock() else { return Vec::new() };
        // Not `clear`, whose cost is that of the largest burst there has been.
        for task in &board.woken {
            board.already_woken.remove(task);
        }
        std::mem::take(&mut board.woken)
    }

    pub fn take_chores(&self) -> Vec<Chore> {
        self.doorbell.answer(Reason::Chore);
        self.board
            .lock()
            .as_mut()
            .map(|board| std::mem::take(&mut board.chores))
            .unwrap_or_default()
    }

    pub fn add_keep_alive(&self) {
        self.keep_alives.fetch_add(1, Ordering::Relaxed);
    }

    pub fn remove_keep_alive(&self) {
        if self.keep_alives.fetch_sub(1, Ordering::Release) == 1 {
            self.ring(Reason::Wake);
        }
    }

    /// Whether another thread holds the loop open, or has sent it something.
    pub fn expects_more(&self) -> bool {
        // In this order, so that a thread may post and then drop its guard.
        self.keep_alives.load(Ordering::Acquire) > 0 || self.doorbell.is_ringing()
    }
}
