//! A task's kind, its stage of life, whether it keeps the loop alive, and every change of those.
//!
//! docs/architecture.md draws the stages. Whether a task is queued or being polled is no stage: it
//! can be both at once, and its slot shows each.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Queued by its waker.
    Future,
    /// Queued by whoever made it. It ignores wakers, which might be stale.
    Callback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Live,
    /// A future that is dropped, not polled, when its turn comes.
    Aborted,
    /// Only a result, which waits for its `JoinHandle`.
    Finished,
}

/// In one byte, since a slot has no more to spare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(u8);

const IS_CALLBACK: u8 = 1 << 0;
const IS_ABORTED: u8 = 1 << 1;
const IS_FINISHED: u8 = 1 << 2;
const KEEPS_ALIVE: u8 = 1 << 3;
const HAS_HANDLE: u8 = 1 << 4;

impl State {
    /// A live task that keeps the loop alive.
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
    pub fn stage(self) -> Stage {
        match (self.has(IS_FINISHED), self.has(IS_ABORTED)) {
            (true, _) => Stage::Finished,
            (false, true) => Stage::Aborted,
            (false, false) => Stage::Live,
        }
    }

    #[inline]
    pub fn is_live_future(self) -> bool {
        !self.has(IS_CALLBACK | IS_ABORTED | IS_FINISHED)
    }

    #[inline]
    pub fn is_aborted(self) -> bool {
        self.has(IS_ABORTED)
    }

    #[inline]
    pub fn keeps_alive(self) -> bool {
        self.has(KEEPS_ALIVE)
    }

    #[inline]
    pub fn has_handle(self) -> bool {
        self.has(HAS_HANDLE)
    }

    /// Only a live future can be aborted. Until it has been dropped, it keeps the loop alive.
    pub fn aborted(self) -> Option<State> {
        self.is_live_future().then_some(State(self.0 | IS_ABORTED | KEEPS_ALIVE))
    }

    /// A task without a handle has no use for this stage, and is removed instead.
    #[inline]
    pub fn finished(self) -> State {
        State(self.0 & HAS_HANDLE | IS_FINISHED)
    }

    /// Only a live task has the choice.
    #[inline]
    pub fn with_keep_alive(self, keeps_alive: bool) -> State {
        if self.stage() == Stage::Live { self.with(KEEPS_ALIVE, keeps_alive) } else { self }
    }

    #[inline]
    pub fn with_handle(self, has_handle: bool) -> State {
        self.with(HAS_HANDLE, has_handle)
    }

    #[inline]
    fn has(self, any_of: u8) -> bool {
        self.0 & any_of != 0
    }

    #[inline]
    fn with(self, bit: u8, is_set: bool) -> State {
        State(if is_set { self.0 | bit } else { self.0 & !bit })
    }
}
