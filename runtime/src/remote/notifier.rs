//! The protocol by which other threads tell a loop that there is something for it.
//!
//! A sender stores its message and then rings. The loop answers and then looks for messages. The
//! two fences make sure that the loop sees the message or the sender sees that it must ring anew.
//! Only the first ring after the loop fell asleep is told to wake it, so a burst of messages costs
//! one system call and a loop that is awake costs none.

use crate::sched::priority::Priority;
use crate::util::sync::atomic::{AtomicU32, Ordering, fence};

/// Why the bell was rung.
#[derive(Clone, Copy)]
pub enum Reason {
    /// A task was posted at this priority.
    Post(Priority),
    /// A task was woken, or the loop should merely look up.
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

/// On a cache line of its own, since the loop reads it every turn.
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

    /// Silences `reason`. The loop must look for its messages afterwards.
    pub fn acknowledge(&self, reason: Reason) {
        self.0.fetch_and(!reason.bit(), Ordering::AcqRel);
        fence(Ordering::SeqCst);
    }

    /// Returns whether the loop may block. If the bell is ringing already, nobody would wake it.
    #[must_use]
    pub fn fall_asleep(&self) -> bool {
        self.0.fetch_or(ASLEEP, Ordering::AcqRel) & !ASLEEP == 0
    }

    /// Calls `block`, which a ring must end, unless the bell is ringing. Returns whether it did.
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
