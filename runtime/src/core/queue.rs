//! What the loop knows of a queue beyond its order: its name, its account, and what blocks it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::table::Role;
use super::timers::{Alarm, Pace, TimerId};
use super::{Core, Profile, WeakCore};
use crate::ground::budget::Budget;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::QueueId;

/// An app-made queue lasts as long as any handle, task or scope refers to it.
pub struct Queue {
    pub id: QueueId,
    pub name: Rc<str>,
    pub core: WeakCore,
    /// The queue is enabled while nothing blocks it.
    blocks: Cell<usize>,
    is_closed: Cell<bool>,
    budget: Cell<Option<Budget>>,
    /// Lifts the block that an overdrawn budget holds.
    repayment: Cell<Option<TimerId>>,
    tasks_run: Cell<u64>,
    run_nanos: Cell<u64>,
}

pub struct Queues {
    built_in: [Rc<Queue>; Priority::COUNT],
    app_made: RefCell<BTreeMap<QueueId, Weak<Queue>>>,
    /// How many tasks were run by queues that no longer exist.
    pub tasks_of_dropped: Cell<u64>,
}

impl Queues {
    pub fn new(core: &WeakCore) -> Queues {
        let queue = |priority| Queue::new(QueueId::built_in(priority), "default", core);
        Queues {
            built_in: Priority::ALL.map(queue),
            app_made: RefCell::default(),
            tasks_of_dropped: Cell::new(0),
        }
    }

    #[inline]
    pub fn built_in(&self, priority: Priority) -> &Rc<Queue> {
        &self.built_in[priority.rank()]
    }

    #[inline]
    pub fn built_in_by_id(&self, id: QueueId) -> &Rc<Queue> {
        &self.built_in[id.index()]
    }

    pub fn all(&self) -> Vec<Rc<Queue>> {
        let app_made = self.app_made.borrow();
        self.built_in.iter().cloned().chain(app_made.values().filter_map(Weak::upgrade)).collect()
    }
}

impl Core {
    pub fn add_queue(&self, name: &str, priority: Priority) -> Rc<Queue> {
        let id = self.table.borrow_mut().selector.add_queue(priority);
        let queue = Queue::new(id, name, &self.this);
        self.queues.app_made.borrow_mut().insert(id, Rc::downgrade(&queue));
        queue
    }

    /// In the Node profile, a queue that the selector never serves, for one phase to empty. In the
    /// browser profile, which has no phases, the default queue.
    pub fn phase_queue(&self, name: &str) -> Rc<Queue> {
        if self.profile == Profile::Browser {
            return self.queues.built_in(Priority::default()).clone();
        }
        let queue = self.add_queue(name, Priority::default());
        queue.block();
        queue
    }

    #[inline]
    pub fn queue_of(&self, index: u32) -> Rc<Queue> {
        let table = self.table.borrow();
        match table.extras(index).and_then(|extras| extras.queue.as_ref()) {
            Some((app_made, _)) => app_made.clone(),
            None => self.queues.built_in_by_id(table.lane(index).queue()).clone(),
        }
    }
}

impl Queue {
    fn new(id: QueueId, name: &str, core: &WeakCore) -> Rc<Queue> {
        Rc::new(Queue {
            id,
            name: name.into(),
            core: core.clone(),
            blocks: Cell::new(0),
            is_closed: Cell::new(false),
            budget: Cell::new(None),
            repayment: Cell::new(None),
            tasks_run: Cell::new(0),
            run_nanos: Cell::new(0),
        })
    }

    #[inline]
    pub fn count_run(&self, nanos: u64) {
        self.tasks_run.set(self.tasks_run.get() + 1);
        self.run_nanos.set(self.run_nanos.get().wrapping_add(nanos));
    }

    pub fn tasks_run(&self) -> u64 {
        self.tasks_run.get()
    }

    pub fn run_time(&self) -> Duration {
        Duration::from_nanos(self.run_nanos.get())
    }

    /// `what` is the public type through which the user named the queue.
    pub fn assert_belongs_to(&self, core: &Core, what: &str) {
        assert!(
            self.core.get().is_some_and(|owner| owner.id == core.id),
            "frameloop: a `{what}` was used in a loop other than the one that made it"
        );
    }

    pub fn set_priority(&self, priority: Priority) {
        self.core.update(|core| core.table.borrow_mut().selector.set_priority(self.id, priority));
    }

    pub fn block(&self) {
        self.set_blocks(self.blocks.get() + 1);
    }

    pub fn unblock(&self) {
        self.set_blocks(self.blocks.get() - 1);
    }

    fn set_blocks(&self, blocks: usize) {
        self.blocks.set(blocks);
        self.core.update(|core| core.table.borrow_mut().selector.set_enabled(self.id, blocks == 0));
    }

    /// A new budget forgives the old one's debt.
    pub fn set_budget(&self, budget: Option<Budget>) {
        self.budget.set(budget);
        if let Some(timer) = self.repayment.take() {
            self.core.update(|core| core.disarm(timer));
            self.unblock();
        }
    }

    /// Charges a run to the budget, if there is one, and blocks the queue while it is in debt.
    pub fn charge(self: &Rc<Self>, core: &Core, started: Instant, ended: Instant) {
        let Some(mut budget) = self.budget.get() else { return };
        let repaid_at = budget.charge(started, ended);
        self.set_budget(Some(budget));
        if let Some(repaid_at) = repaid_at {
            self.block();
            let queue = self.clone();
            let repay = Alarm::Call(Box::new(move |_| queue.set_budget(queue.budget.get())));
            self.repayment.set(Some(core.arm(repaid_at, Pace::Exact, repay)));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get() || self.core.get().is_none()
    }

    /// Drops the queue's callbacks and aborts its futures.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.core.update(|core| {
            let table = core.table.borrow();
            let is_member = |&task: &_| table.queue_id(task) == Some(self.id);
            let members: Vec<_> = table.unfinished().filter(is_member).collect();
            drop(table);
            for task in members {
                // An earlier member's destructor may have ended this one.
                let table = core.table.borrow();
                let slot = table.find(task).filter(|_| table.queue_id(task) == Some(self.id));
                let role = slot.map(|slot| slot.role());
                drop(table);
                match role {
                    Some(Role::Callback | Role::WeakCallback) => core.cancel_callback(task),
                    Some(_) => core.abort_task(task.index),
                    None => {}
                }
            }
        });
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(core) = self.core.get() {
            core.table.borrow_mut().selector.remove_queue(self.id);
            core.queues.app_made.borrow_mut().remove(&self.id);
            core.queues.tasks_of_dropped.update(|tasks| tasks + self.tasks_run());
        }
    }
}
