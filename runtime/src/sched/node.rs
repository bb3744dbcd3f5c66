//! A task's node in the scheduling tree.
//!
//! The tree's roots are queues. Under a queue hang its tasks, and under a task hang the children of
//! its groups, its continuations and its proxies. Three rules give a task's place:
//!
//! 1. The nearest priority on the way to the root is its *base* priority.
//! 2. A boost of the task, or of any ancestor, raises it above that.
//! 3. The root's pause, budget and closing apply to it, whatever its priority.
//!
//! The outcome is cached as a lane, so picking a task never walks the tree. A task that has only a
//! priority needs no node, and is given one when something first depends on it.

use std::any::Any;
use std::collections::VecDeque;
use std::rc::Rc;

use super::notify::{AfterTurn, Observer};
use super::scope::Scope;
use crate::sched::priority::Priority;
use crate::sched::selector::{LaneId, Precedence};
use crate::task::TaskId;
use crate::util::btree::BTreeSet;

/// Where a new task belongs.
pub struct Placement {
    pub scope: Scope,
    pub precedence: Precedence,
    pub name: Option<Rc<str>>,
    pub link: Link,
}

impl From<Scope> for Placement {
    fn from(scope: Scope) -> Placement {
        Placement { scope, precedence: Precedence::Ordinary, name: None, link: Link::None }
    }
}

/// How a task is linked to its parent. A parent's scope has the same queue as its child's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    None,
    /// The task takes its parent's base priority.
    Child(TaskId),
    /// The task waits on behalf of a part of its parent, its *owner*, at a priority of its own.
    /// It has no owner while that part is polled by another executor.
    Proxy(Option<TaskId>),
}

impl Link {
    pub fn parent(self) -> Option<TaskId> {
        match self {
            Link::Child(parent) | Link::Proxy(Some(parent)) => Some(parent),
            Link::None | Link::Proxy(None) => None,
        }
    }
}

pub struct Node {
    /// A child's scope is kept up to date with its parent's priority.
    pub scope: Scope,
    pub name: Option<Rc<str>>,
    pub link: Link,
    /// This is not kept up to date for a plain task, whose slot has its lane.
    pub lane: LaneId,
    /// Whether new children keep the loop alive. The task's own state cannot say, since an async
    /// function gives that up whenever it awaits a promise.
    pub children_keep_alive: bool,
    /// These are dropped when the task ends.
    pub attachments: Vec<Box<dyn Any>>,
    /// The children, sorted by `lowest_rank`, so that a boost finds those that it raises.
    pub(super) children: BTreeSet<(usize, u32)>,
    /// The rank of the least urgent priority that a proxy has in this subtree.
    pub(super) lowest_rank: usize,
    /// How many boosts of each priority the task itself has been given.
    pub(super) boosts: [u32; Priority::COUNT],
    /// The most urgent of those and of its ancestors', if that raises anything in this subtree.
    pub(super) boost: Option<Priority>,
    pub(super) observers: Vec<Rc<dyn Observer>>,
    pub(super) after_turn: VecDeque<AfterTurn>,
}

impl Node {
    /// The task keeps the precedence of `lane` for life.
    pub fn new(Placement { scope, name, link, .. }: Placement, lane: LaneId) -> Node {
        Node {
            scope,
            name,
            link,
            lane,
            children_keep_alive: true,
            attachments: Vec::new(),
            children: BTreeSet::new(),
            lowest_rank: 0,
            boosts: [0; Priority::COUNT],
            boost: None,
            observers: Vec::new(),
            after_turn: VecDeque::new(),
        }
    }

    /// The least urgent base priority in this subtree. A boost that is no higher raises nothing.
    pub fn lowest(&self) -> Priority {
        Priority::from_rank(self.lowest_rank.max(self.scope.priority().rank()))
    }

    /// The boost at which the task itself runs, if it is raised.
    pub fn raised_to(&self) -> Option<Priority> {
        self.boost.filter(|boost| boost.outranks(self.scope.priority()))
    }

    /// Whether something, such as the offer of a lock, waits for the task's next poll.
    pub fn is_turn_awaited(&self) -> bool {
        !self.after_turn.is_empty()
    }

    pub(super) fn own_boost(&self) -> Option<Priority> {
        Priority::ALL.into_iter().find(|priority| self.boosts[priority.rank()] > 0)
    }

    pub(super) fn compute_lowest_rank(&self) -> usize {
        let own = if let Link::Proxy(_) = self.link { self.scope.priority().rank() } else { 0 };
        self.children.last().map_or(own, |&(lowest_rank, _)| lowest_rank.max(own))
    }
}
