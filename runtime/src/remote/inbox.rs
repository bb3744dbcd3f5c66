//! Posts from other threads: a channel for each priority, and a bound on what is let in.
//!
//! Only so many posts of one priority are in the task queues at once. The rest wait in their
//! channel, where they have no age yet, so a flood cannot build a backlog in front of local work.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::channel::{self, Receiver, Sender};
use crate::core::errors::PostError;
use crate::core::probe::Arrival;
use crate::sched::priority::Priority;
use crate::task::body::Runnable;
use crate::util::Location;

pub const ADMITTED_PER_PRIORITY: usize = 64;

/// What a post does when a bounded channel is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenFull {
    Refuse,
    Block,
}

/// A posted closure. The sender boxes it, and that box becomes the task's body.
pub trait Post: Runnable + Any + Send {
    /// When and by whom it was posted. This is `None` unless diagnostics are watching.
    fn origin(&self) -> Option<Arrival>;
}

pub type RemoteTask = (Box<dyn Post>, Location);

/// The runtime's own housekeeping, done inside the loop and between tasks.
pub type Command = Box<dyn FnOnce() + Send>;

/// How many more posts a bounded channel takes, or `None` once it is closed. The bound is counted
/// here, since only crossbeam's unbounded channel drops leftover posts on the receiver's thread.
struct Room {
    left: Mutex<Option<usize>>,
    changed: Condvar,
}

impl Room {
    fn take(&self, when_full: WhenFull) -> Result<(), PostError<()>> {
        let mut left = self.left.lock();
        self.changed.wait_while(&mut left, |left| *left == Some(0) && when_full == WhenFull::Block);
        let left = left.as_mut().ok_or(PostError::Closed(()))?;
        *left = left.checked_sub(1).ok_or(PostError::Full(()))?;
        Ok(())
    }

    fn give_back(&self) {
        if let Some(left) = &mut *self.left.lock() {
            *left += 1;
        }
        self.changed.notify_one();
    }

    fn close(&self) {
        *self.left.lock() = None;
        self.changed.notify_all();
    }
}

type Rooms = Option<Arc<[Room; Priority::COUNT]>>;

/// The senders' end.
pub struct Outbox {
    channels: Vec<Sender<RemoteTask>>,
    rooms: Rooms,
}

impl Outbox {
    pub(super) fn is_empty(&self, priority: Priority) -> bool {
        self.channels[priority.rank()].is_empty()
    }

    /// Reserves room for one `send`. `when_full` is called only if the channel is bounded.
    #[inline]
    pub(super) fn reserve(
        &self,
        priority: Priority,
        when_full: impl FnOnce() -> WhenFull,
    ) -> Result<(), PostError<()>> {
        self.rooms.as_ref().map_or(Ok(()), |rooms| rooms[priority.rank()].take(when_full()))
    }

    /// Sends the task, or returns it if the loop is gone.
    #[inline]
    pub(super) fn send(&self, priority: Priority, task: RemoteTask) -> Result<(), RemoteTask> {
        self.channels[priority.rank()].send(task).map_err(|refused| refused.0)
    }
}

/// The loop's end.
pub struct Inbox {
    /// This is empty once the loop is closing.
    pub(super) channels: RefCell<Vec<Receiver<RemoteTask>>>,
    pub(super) admitted: [Cell<usize>; Priority::COUNT],
    /// The wakes and commands that are left over from a burst.
    pub(super) wakes: Cell<usize>,
    pub(super) commands: RefCell<std::vec::IntoIter<Command>>,
    rooms: Rooms,
}

impl Inbox {
    pub fn open(capacity: Option<NonZeroUsize>) -> (Inbox, Outbox) {
        let room = |posts| Room { left: Mutex::new(Some(posts)), changed: Condvar::new() };
        let rooms = capacity.map(|posts| Arc::new(Priority::ALL.map(|_| room(posts.get()))));
        let (senders, receivers) = Priority::ALL.iter().map(|_| channel::unbounded()).unzip();
        let inbox = Inbox {
            channels: RefCell::new(receivers),
            admitted: Default::default(),
            wakes: Cell::new(0),
            commands: RefCell::default(),
            rooms: rooms.clone(),
        };
        (inbox, Outbox { channels: senders, rooms })
    }

    /// Frees the place of a post that has begun to run.
    #[inline]
    pub(super) fn vacate(&self, priority: Priority) {
        self.admitted[priority.rank()].update(|admitted| admitted - 1);
        if let Some(rooms) = &self.rooms {
            rooms[priority.rank()].give_back();
        }
    }

    /// Refuses the senders that wait for room. Dropping the returned channels refuses all others.
    pub(super) fn close(&self) -> Vec<Receiver<RemoteTask>> {
        for room in self.rooms.iter().flat_map(|rooms| rooms.iter()) {
            room.close();
        }
        self.channels.take()
    }
}
