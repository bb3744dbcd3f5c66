//! What the table keeps of each task.

use std::any::Any;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::body::Body;
use super::id::{Stamp, TaskId};
use super::state::{Kind, State};
use crate::core::scheduling::Scope;
use crate::ground::Location;
use crate::ground::selector::{LaneId, Position, Precedence};

/// With its body's allocation, this is all that a plain task costs.
pub struct Slot {
    /// `None` while it is being polled.
    pub body: Option<Body>,
    pub location: Location,
    /// `None` unless it is queued.
    pub position: Option<Position>,
    pub stamp: Stamp,
    pub state: State,
    /// The number of a plain task's built-in lane, or `HAS_EXTRAS`.
    pub lane: u8,
}

const _: () = assert!(size_of::<Slot>() <= 32);

impl Slot {
    pub const HAS_EXTRAS: u8 = u8::MAX;

    pub const BLANK: Slot = Slot {
        body: None,
        location: std::panic::Location::caller(),
        position: None,
        stamp: Stamp::FIRST,
        state: State::new(Kind::Callback),
        lane: 0,
    };

    #[inline]
    pub fn id(&self, index: u32) -> TaskId {
        TaskId { index, stamp: self.stamp }
    }

    /// The task's lane, if it is of the usual kind, with no `Extras`.
    #[inline]
    pub fn plain_lane(&self) -> Option<LaneId> {
        LaneId::from_small(self.lane)
    }

    #[inline]
    pub fn put_back(&mut self, body: Body) {
        // The slot is empty, and forgetting that spares the check for something to drop.
        std::mem::forget(self.body.replace(body));
    }
}

/// Where a task belongs, and what it hands on.
pub struct Placement {
    pub scope: Scope,
    pub precedence: Precedence,
    pub name: Option<Rc<str>>,
}

impl Placement {
    pub(super) fn lane(&self) -> LaneId {
        self.scope.queue.id().lane(self.precedence)
    }

    pub(super) fn is_plain(&self) -> bool {
        self.scope.is_plain() && self.name.is_none()
    }
}

impl From<Scope> for Placement {
    fn from(scope: Scope) -> Placement {
        Placement { scope, precedence: Precedence::Ordinary, name: None }
    }
}

/// What few tasks have.
pub struct Extras {
    pub placement: Placement,
    /// Where it waits, which need not be where it belongs.
    pub lane: LaneId,
    /// The task whose changes of priority it follows, and those that follow its own.
    pub leader: Option<u32>,
    pub followers: BTreeSet<u32>,
    /// Dropped when the task ends.
    pub attachments: Vec<Box<dyn Any>>,
}

impl Extras {
    pub fn new(placement: Placement) -> Extras {
        let lane = placement.lane();
        Extras {
            placement,
            lane,
            leader: None,
            followers: BTreeSet::new(),
            attachments: Vec::new(),
        }
    }
}
