//! What the table keeps of each task.

use std::num::NonZeroU64;

use super::body::Body;
use super::id::{Stamp, TaskId, WakerId};
use super::state::{Kind, State};
use crate::sched::selector::{LaneId, Position};
use crate::util::Location;

/// A task that has no scheduling node costs only this and its body's allocation.
pub struct Slot {
    /// The body is out of the slot while it is being polled.
    pub body: Option<Body>,
    pub location: Location,
    pub generation: NonZeroU64,
    /// A task has a position only while it is queued.
    pub position: Option<Position>,
    pub stamp: Stamp,
    pub state: State,
    /// The number of the built-in lane of a *plain* task, which has neither a queue nor a name. Any
    /// other task has `NOT_PLAIN`, and its lane is in its node.
    pub lane: u8,
}

const _: () = assert!(size_of::<Slot>() <= 40);

/// A task whose body is out of its slot, about to be polled.
pub struct Taken {
    pub id: TaskId,
    pub location: Location,
    pub(super) body: Body,
    pub state: State,
}

impl Slot {
    pub const NOT_PLAIN: u8 = u8::MAX;

    pub const BLANK: Slot = Slot {
        body: None,
        location: std::panic::Location::caller(),
        generation: NonZeroU64::MIN,
        position: None,
        stamp: Stamp(0),
        state: State::new(Kind::Callback),
        lane: 0,
    };

    #[inline]
    pub fn id(&self, index: u32) -> TaskId {
        TaskId { waker: WakerId::new(index, self.stamp), generation: self.generation }
    }

    #[inline]
    pub fn plain_lane(&self) -> Option<LaneId> {
        LaneId::from_small(self.lane)
    }

    /// Takes the body out, unless the task is being polled already.
    #[inline(always)]
    pub(super) fn take(&mut self, index: u32) -> Option<Taken> {
        let body = self.body.take()?;
        Some(Taken { id: self.id(index), body, state: self.state, location: self.location })
    }

    /// Returns the task's state.
    #[inline]
    pub fn put_back(&mut self, body: Body) -> State {
        // The slot is known to be empty, so forgetting the old value spares a check.
        std::mem::forget(self.body.replace(body));
        self.state
    }
}
