//! The roots of the scheduling tree: the queues that the app makes, and every queue's account.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::queue_control;
use crate::core::Core;
use crate::reactor::TimerId;
use crate::sched::Budget;
use crate::sched::priority::Priority;
use crate::sched::selector::{QueueId, Selector};
use crate::task::LoopId;
use crate::util::btree::{BTreeMap, BTreeSet};
use crate::util::instant::Instant;

/// A queue lasts as long as any handle, task or scope refers to it.
pub struct Queue {
    /// The run queue of the members that follow this queue's priority.
    id: QueueId,
    /// The run queues of the members that have a priority of their own, or a boost.
    by_priority: [OnceCell<QueueId>; Priority::COUNT],
    name: Box<str>,
    owner: LoopId,
    account: Account,
    registry: Rc<Registry>,
    /// The slots of all tasks under this root, queued or not.
    pub(super) members: RefCell<BTreeSet<u32>>,
    /// The members whose observers must be told of a change of priority.
    pub(super) observed: RefCell<BTreeSet<u32>>,
    /// The members that may have `after_turn` callbacks, which a pause must call.
    pub(super) awaiting_turn: RefCell<BTreeSet<u32>>,
    pub(super) priority: Cell<Priority>,
    pub(super) pauses: Cell<usize>,
    pub(super) is_closed: Cell<bool>,
    pub(super) budget: Cell<Option<Budget>>,
    pub(super) weight: Cell<Option<u32>>,
    /// These three are pointers, so that a page with no queues does not link their code.
    pub(super) charge_budget: fn(&Core, &Rc<Queue>, Budget, Instant, Instant),
    pub(super) charge_weight: fn(&Core, &Queue, Priority, u64),
    add_run_queue: fn(&Queue, &mut Selector, Priority) -> QueueId,
    /// Whether the running code is being timed for the budget or the weight already.
    pub(super) is_charging: Cell<bool>,
    /// The timer that ends the pause of an overdrawn budget.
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

    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn is_weighted(&self) -> bool {
        self.weight.get().is_some()
    }

    pub fn is_paused(&self) -> bool {
        self.pauses.get() > 0
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// Whether `test` holds for the slot of any member.
    pub fn any_member(&self, test: impl Fn(u32) -> bool) -> bool {
        self.members.borrow().iter().copied().any(test)
    }

    pub fn run_queues(&self) -> impl Iterator<Item = QueueId> {
        self.by_priority.iter().filter_map(OnceCell::get).copied().chain([self.id])
    }

    /// The run queue for members of `priority`, or with `None` for those that follow this queue.
    pub(super) fn run_queue(&self, priority: Option<Priority>, selector: &mut Selector) -> QueueId {
        let Some(priority) = priority else { return self.id };
        *self.by_priority[priority.rank()]
            .get_or_init(|| (self.add_run_queue)(self, selector, priority))
    }

    fn add_run_queue(&self, selector: &mut Selector, priority: Priority) -> QueueId {
        let id = selector.add_queue(priority);
        selector.set_enabled(id, !self.is_paused());
        selector.set_weight(id, self.weight.get());
        id
    }

    pub(super) fn forget(&self, member: u32) {
        self.members.borrow_mut().remove(&member);
        self.observed.borrow_mut().remove(&member);
        self.awaiting_turn.borrow_mut().remove(&member);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.registry.live.borrow_mut().remove(&self.id);
        self.registry.unused.borrow_mut().extend(self.run_queues());
        self.registry.tasks_of_dropped.update(|tasks| tasks + self.account.tasks());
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

/// This is kept apart from the task table, which may be borrowed when a queue is dropped.
#[derive(Default)]
struct Registry {
    live: RefCell<BTreeMap<QueueId, Weak<Queue>>>,
    unused: RefCell<Vec<QueueId>>,
    tasks_of_dropped: Cell<u64>,
}

#[derive(Default)]
pub struct Queues {
    built_in: [Account; Priority::COUNT],
    registry: Rc<Registry>,
    highest_change: Cell<Option<Priority>>,
}

impl Queues {
    pub(super) fn add(
        &self,
        selector: &mut Selector,
        owner: LoopId,
        name: &str,
        priority: Priority,
    ) -> Rc<Queue> {
        for id in self.registry.unused.take() {
            selector.remove_queue(id);
        }
        let queue = Rc::new(Queue {
            id: selector.add_queue(priority),
            by_priority: Default::default(),
            name: name.into(),
            owner,
            account: Account::default(),
            registry: self.registry.clone(),
            members: RefCell::default(),
            observed: RefCell::default(),
            awaiting_turn: RefCell::default(),
            priority: Cell::new(priority),
            pauses: Cell::new(0),
            is_closed: Cell::new(false),
            budget: Cell::new(None),
            weight: Cell::new(None),
            charge_budget: queue_control::charge_to,
            charge_weight: queue_control::charge_weight,
            add_run_queue: Queue::add_run_queue,
            is_charging: Cell::new(false),
            repayment: Cell::new(None),
        });
        self.registry.live.borrow_mut().insert(queue.id, Rc::downgrade(&queue));
        queue
    }

    #[inline(always)]
    pub fn built_in_account(&self, priority: Priority) -> &Account {
        &self.built_in[priority.rank()]
    }

    pub fn app_made(&self) -> Vec<Rc<Queue>> {
        self.registry.live.borrow().values().filter_map(Weak::upgrade).collect()
    }

    /// How many tasks were run by queues that no longer exist.
    pub fn tasks_of_dropped(&self) -> u64 {
        self.registry.tasks_of_dropped.get()
    }

    /// The most urgent priority that any task has been moved or boosted to.
    pub fn highest_change(&self) -> Priority {
        self.highest_change.get().unwrap_or(Priority::Idle)
    }

    pub(super) fn note_change_to(&self, priority: Priority) {
        self.highest_change.update(|highest| Priority::most_urgent([highest, Some(priority)]));
    }
}
