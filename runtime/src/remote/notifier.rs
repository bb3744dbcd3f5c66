//! The protocol by which other threads tell a loop that there is something for it.
//!
//! A sender stores its message and then notifies. The loop acknowledges and then looks for
//! messages. The two fences ensure that the loop sees the message, or the sender sees that it must
//! notify again. Only the first notification after the loop falls asleep wakes it, so a burst of
//! messages costs one system call, and none if the loop is awake.

use crate::sched::priority::Priority;
use crate::util::sync::atomic::{AtomicU32, Ordering, fence};

/// Why the loop was notified.
#[derive(Clone, Copy)]
pub enum Reason {
    /// A task was posted at this priority.
    Post(Priority),
    /// A task was woken, or the loop should check its state again.
    Wake,
    Command,
    /// A `JoinHandle` waits on another thread.
    Join,
}

impl Reason {
    #[inline]
    fn bit(self) -> u32 {
        match self {
            Reason::Post(priority) => 1 << priority.rank(),
            Reason::Wake => 1 << Priority::COUNT,
            Reason::Command => 2 << Priority::COUNT,
            Reason::Join => 4 << Priority::COUNT,
        }
    }
}

const ASLEEP: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Notified {
    /// The loop will notice by itself, or someone else is waking it.
    Noticed,
    MustWake,
}

/// The notification bits. They have a cache line of their own, since the loop reads them every
/// turn.
#[repr(align(128))]
pub struct Notifier(AtomicU32);

impl Notifier {
    /// A loop starts outside its turn, where it counts as asleep.
    pub fn asleep() -> Notifier {
        Notifier(AtomicU32::new(ASLEEP))
    }

    #[inline]
    pub fn notify(&self, reason: Reason) -> Notified {
        fence(Ordering::SeqCst);
        if !self.is_notified_of(reason) && self.0.fetch_or(reason.bit(), Ordering::AcqRel) == ASLEEP
        {
            Notified::MustWake
        } else {
            Notified::Noticed
        }
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.0.load(Ordering::Acquire) & !ASLEEP != 0
    }

    #[inline]
    pub fn is_notified_of(&self, reason: Reason) -> bool {
        self.0.load(Ordering::Acquire) & reason.bit() != 0
    }

    /// Clears the notification for `reason`. The loop must look for its messages afterwards.
    pub fn acknowledge(&self, reason: Reason) {
        self.0.fetch_and(!reason.bit(), Ordering::AcqRel);
        fence(Ordering::SeqCst);
    }

    /// Marks the loop as asleep, and returns whether it may block. With a notification pending, no
    /// sender would wake it.
    #[must_use]
    pub fn fall_asleep(&self) -> bool {
        self.0.fetch_or(ASLEEP, Ordering::AcqRel) & !ASLEEP == 0
    }

    /// Calls `block`, which an unpark must end, unless a notification is pending. Returns whether
    /// it was called.
    pub fn sleep(&self, block: impl FnOnce()) -> bool {
        let may_block = self.fall_asleep();
        if may_block {
            block();
        }
        self.wake_up();
        may_block
    }

    pub fn wake_up(&self) {
        self.0.fetch_and(!ASLEEP, Ordering::AcqRel);
    }
}
