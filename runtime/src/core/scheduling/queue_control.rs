//! Making, moving, pausing, rationing and closing the app's queues.

use std::rc::Rc;

use super::queue::Queue;
use super::shifts;
use crate::core::tasks::lifecycle;
use crate::core::waiting::{Alarm, TimerClass};
use crate::core::{Core, context};
use crate::ground::budget::Budget;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;

pub fn create(core: &Core, name: &str, priority: Priority) -> Rc<Queue> {
    let id = core.tasks().add_queue(priority, core.queues().take_unused());
    core.queues().add(id, core.id(), name, priority)
}

pub fn set_priority(core: &Core, queue: &Queue, priority: Priority) {
    queue.priority.set(priority);
    core.tasks().set_queue_priority(queue.id(), priority);
    shifts::announce(core);
}

/// Pauses nest.
pub fn pause(core: &Core, queue: &Queue) {
    set_pauses(core, queue, queue.pauses.get() + 1);
}

pub fn resume(core: &Core, queue: &Queue) {
    set_pauses(core, queue, queue.pauses.get() - 1);
}

fn set_pauses(core: &Core, queue: &Queue, pauses: usize) {
    queue.pauses.set(pauses);
    core.tasks().set_queue_enabled(queue.id(), pauses == 0);
    shifts::announce(core);
}

/// A new budget forgives the old one's debt.
pub fn set_budget(core: &Core, queue: &Queue, budget: Option<Budget>) {
    queue.budget.set(budget);
    if let Some(timer) = queue.repayment.take() {
        core.timers().disarm(timer);
        resume(core, queue);
    }
}

/// Charges a run to the budget, if there is one, and pauses the queue while it is in debt.
#[inline]
pub fn charge(core: &Core, queue: &Rc<Queue>, started: Instant, ended: Instant) {
    if let Some(budget) = queue.budget.get() {
        charge_to(core, queue, budget, started, ended);
    }
}

fn charge_to(core: &Core, queue: &Rc<Queue>, mut budget: Budget, started: Instant, ended: Instant) {
    let repaid_at = budget.charge(started, ended);
    set_budget(core, queue, Some(budget));
    if let Some(repaid_at) = repaid_at {
        pause(core, queue);
        let debtor = queue.clone();
        let repay = move || context::current(|core| set_budget(core, &debtor, debtor.budget.get()));
        let class = TimerClass::exact(queue.priority());
        queue.repayment.set(Some(core.arm(repaid_at, class, Alarm::Call(Box::new(repay)))));
    }
}

/// Drops the queue's callbacks and aborts its futures.
pub fn close(core: &Core, queue: &Queue) {
    queue.is_closed.set(true);
    let members = core.tasks().ids(queue.members.borrow().iter().copied());
    for task in members {
        // An earlier member's destructor may have moved this one out.
        if queue.members.borrow().contains(&task.index) {
            lifecycle::cancel(core, task);
        }
    }
}
