//! What the loop knows of a queue beyond its order: its name, its account and its members.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::time::Duration;

use crate::core::tasks::LoopId;
use crate::core::waiting::TimerId;
use crate::ground::budget::Budget;
use crate::ground::priority::Priority;
use crate::ground::selector::QueueId;

/// A queue that the app made. It lasts as long as any handle, task or scope refers to it.
pub struct Queue {
    id: QueueId,
    name: Box<str>,
    owner: LoopId,
    account: Account,
    roster: Rc<Roster>,
    /// The slots of its tasks, queued or not.
    pub(super) members: RefCell<BTreeSet<u32>>,
    pub(super) priority: Cell<Priority>,
    /// The queue is served while nothing pauses it.
    pub(super) pauses: Cell<usize>,
    pub(super) is_closed: Cell<bool>,
    pub(super) budget: Cell<Option<Budget>>,
    /// Ends the pause that an overdrawn budget holds.
    pub(super) repayment: Cell<Option<TimerId>>,
}

impl Queue {
    pub fn id(&self) -> QueueId {
        self.id
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn owner(&self) -> LoopId {
        self.owner
    }

    pub fn priority(&self) -> Priority {
        self.priority.get()
    }

    pub(super) fn account(&self) -> &Account {
        &self.account
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.roster.live.borrow_mut().remove(&self.id);
        self.roster.unused.borrow_mut().push(self.id);
        self.roster.tasks_of_dropped.update(|tasks| tasks + self.account.tasks());
    }
}

#[derive(Clone)]
pub enum QueueRef {
    BuiltIn(Priority),
    Custom(Rc<Queue>),
}

impl Default for QueueRef {
    #[inline]
    fn default() -> QueueRef {
        QueueRef::BuiltIn(Priority::default())
    }
}

impl QueueRef {
    #[inline]
    pub fn id(&self) -> QueueId {
        match self {
            QueueRef::BuiltIn(priority) => QueueId::built_in(*priority),
            QueueRef::Custom(queue) => queue.id,
        }
    }

    #[inline]
    pub fn priority(&self) -> Priority {
        match self {
            QueueRef::BuiltIn(priority) => *priority,
            QueueRef::Custom(queue) => queue.priority(),
        }
    }

    pub fn name(&self) -> &str {
        self.custom().map_or("default", |queue| queue.name())
    }

    /// Whether `test` holds for the slot of any task that belongs to an app-made queue.
    pub fn any_member(&self, test: impl Fn(u32) -> bool) -> bool {
        self.custom().is_some_and(|queue| queue.members.borrow().iter().copied().any(test))
    }

    pub fn is_closed(&self) -> bool {
        self.custom().is_some_and(|queue| queue.is_closed())
    }

    pub fn custom(&self) -> Option<&Rc<Queue>> {
        match self {
            QueueRef::BuiltIn(_) => None,
            QueueRef::Custom(queue) => Some(queue),
        }
    }

    pub fn add_member(&self, slot: u32) {
        if let Some(queue) = self.custom() {
            queue.members.borrow_mut().insert(slot);
        }
    }

    pub fn remove_member(&self, slot: u32) {
        if let Some(queue) = self.custom() {
            queue.members.borrow_mut().remove(&slot);
        }
    }
}

/// What a queue's tasks have used.
#[derive(Default)]
pub struct Account {
    tasks: Cell<u64>,
    nanos: Cell<u64>,
}

impl Account {
    #[inline]
    pub fn count_run(&self, nanos: u64) {
        self.tasks.set(self.tasks.get() + 1);
        self.nanos.set(self.nanos.get().wrapping_add(nanos));
    }

    pub fn tasks(&self) -> u64 {
        self.tasks.get()
    }

    pub fn run_time(&self) -> Duration {
        Duration::from_nanos(self.nanos.get())
    }
}

/// Where a queue signs off, which it may do while the task table is borrowed.
#[derive(Default)]
struct Roster {
    live: RefCell<BTreeMap<QueueId, Weak<Queue>>>,
    unused: RefCell<Vec<QueueId>>,
    tasks_of_dropped: Cell<u64>,
}

#[derive(Default)]
pub struct Queues {
    built_in: [Account; Priority::COUNT],
    roster: Rc<Roster>,
}

impl Queues {
    pub(super) fn add(
        &self,
        id: QueueId,
        owner: LoopId,
        name: &str,
        priority: Priority,
    ) -> Rc<Queue> {
        let queue = Rc::new(Queue {
            id,
            name: name.into(),
            owner,
            account: Account::default(),
            roster: self.roster.clone(),
            members: RefCell::default(),
            priority: Cell::new(priority),
            pauses: Cell::new(0),
            is_closed: Cell::new(false),
            budget: Cell::new(None),
            repayment: Cell::new(None),
        });
        self.roster.live.borrow_mut().insert(id, Rc::downgrade(&queue));
        queue
    }

    /// The numbers of the queues that have been dropped since the last call.
    pub(super) fn take_unused(&self) -> Vec<QueueId> {
        self.roster.unused.take()
    }

    #[inline(always)]
    pub fn account<'a>(&'a self, queue: &'a QueueRef) -> &'a Account {
        match queue {
            QueueRef::BuiltIn(priority) => self.built_in_account(*priority),
            QueueRef::Custom(queue) => &queue.account,
        }
    }

    #[inline(always)]
    pub(super) fn built_in_account(&self, priority: Priority) -> &Account {
        &self.built_in[priority.rank()]
    }

    /// The built-in queues, most urgent first, and then the others.
    pub fn all(&self) -> Vec<QueueRef> {
        let live = self.roster.live.borrow();
        let custom = live.values().filter_map(Weak::upgrade).map(QueueRef::Custom);
        Priority::ALL.map(QueueRef::BuiltIn).into_iter().chain(custom).collect()
    }

    /// How many tasks were run by queues that no longer exist.
    pub fn tasks_of_dropped(&self) -> u64 {
        self.roster.tasks_of_dropped.get()
    }
}
