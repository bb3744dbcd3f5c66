//! What the table keeps of each task.

use std::any::Any;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::body::Body;
use super::id::{Stamp, TaskId};
use super::state::{Kind, State};
use crate::core::scheduling::Scope;
use crate::ground::Location;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{LaneId, Position, Precedence};

/// With its body's allocation, this is all that a plain task costs.
pub struct Slot {
    /// `None` while it is being polled.
    pub body: Option<Body>,
    pub location: Location,
    /// When the task that made it began.
    pub born: Instant,
    /// `None` unless it is queued.
    pub position: Option<Position>,
    pub stamp: Stamp,
    pub state: State,
    /// The number of a plain task's built-in lane, or `HAS_EXTRAS`.
    pub lane: u8,
}

const _: () = assert!(size_of::<Slot>() <= 40);

impl Slot {
    pub const HAS_EXTRAS: u8 = u8::MAX;

    pub const BLANK: Slot = Slot {
        body: None,
        location: std::panic::Location::caller(),
        born: Instant::DAWN,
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

/// How a task depends on its leader. Either way it borrows whatever the leader borrows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    /// It moves along when the leader is given another priority.
    Follows,
    /// It waits on behalf of a part of the leader, at a priority of its own.
    StandsIn,
}

/// What may have happened to a task's priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    /// Only that it was lent more.
    Raised,
    Other,
}

/// The runtime's own code, which is called inside the loop with nothing borrowed.
pub type Watcher = Rc<dyn Fn(Shift)>;

/// What few tasks have.
pub struct Extras {
    pub placement: Placement,
    /// Where it waits, which under a loan is not where it belongs.
    pub lane: LaneId,
    pub leader: Option<(u32, Tie)>,
    pub followers: BTreeSet<u32>,
    /// How many loans of each priority it has been made.
    pub loans: [u32; Priority::COUNT],
    /// The most urgent of those and its leader's.
    pub loan: Option<Priority>,
    pub watchers: Vec<Watcher>,
    /// Dropped when the task ends.
    pub attachments: Vec<Box<dyn Any>>,
}

impl Extras {
    pub fn new(placement: Placement) -> Extras {
        Extras {
            lane: placement.lane(),
            placement,
            leader: None,
            followers: BTreeSet::new(),
            loans: [0; Priority::COUNT],
            loan: None,
            watchers: Vec::new(),
            attachments: Vec::new(),
        }
    }

    /// The most urgent of the loans that were made to this task itself.
    pub fn own_loan(&self) -> Option<Priority> {
        Priority::ALL.into_iter().find(|priority| self.loans[priority.rank()] > 0)
    }
}
