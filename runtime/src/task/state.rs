//! A task's kind, whether it has been aborted, and whether it keeps the loop alive.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A future is queued by its waker.
    Future,
    /// A callback is queued by whoever made it. It ignores wakers, which might be stale.
    Callback,
}

/// The state takes one byte, since a slot has no more to spare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(u8);

const IS_CALLBACK: u8 = 1 << 0;
const IS_ABORTED: u8 = 1 << 1;
const KEEPS_ALIVE: u8 = 1 << 2;
const IS_AWAITED: u8 = 1 << 3;

impl State {
    /// A new task keeps the loop alive.
    #[inline]
    pub const fn new(kind: Kind) -> State {
        match kind {
            Kind::Future => State(KEEPS_ALIVE),
            Kind::Callback => State(KEEPS_ALIVE | IS_CALLBACK),
        }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        if self.has(IS_CALLBACK) { Kind::Callback } else { Kind::Future }
    }

    #[inline]
    pub fn is_live_future(self) -> bool {
        !self.has(IS_CALLBACK | IS_ABORTED)
    }

    /// An aborted future is dropped, not polled, when its turn comes.
    #[inline]
    pub fn is_aborted(self) -> bool {
        self.has(IS_ABORTED)
    }

    #[inline]
    pub fn keeps_alive(self) -> bool {
        self.has(KEEPS_ALIVE)
    }

    /// Whether a callback may be waiting for the end of the task's next poll.
    #[inline]
    pub fn is_awaited(self) -> bool {
        self.has(IS_AWAITED)
    }

    #[inline]
    pub fn set_awaited(&mut self, is_awaited: bool) {
        self.0 = self.0 & !IS_AWAITED | (u8::from(is_awaited) * IS_AWAITED);
    }

    /// Only a live future can be aborted. Until it has been dropped, it keeps the loop alive.
    pub fn aborted(self) -> Option<State> {
        self.is_live_future().then_some(State(self.0 | IS_ABORTED | KEEPS_ALIVE))
    }

    #[inline]
    pub fn with_keep_alive(self, keeps_alive: bool) -> State {
        match keeps_alive || self.is_aborted() {
            true => State(self.0 | KEEPS_ALIVE),
            false => State(self.0 & !KEEPS_ALIVE),
        }
    }

    #[inline]
    fn has(self, any_of: u8) -> bool {
        self.0 & any_of != 0
    }
}
