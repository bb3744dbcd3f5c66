//! Creates the app's queues, and sets their priority, pauses, budget and closing.

use std::rc::Rc;

use super::notify::{self, PriorityUpdate};
use super::queue::Queue;
use crate::core::{Core, context};
use crate::reactor::{Alarm, TimerClass};
use crate::sched::Budget;
use crate::sched::priority::Priority;
use crate::task::lifecycle;
use crate::util::instant::Instant;

pub fn create(core: &Core, name: &str, priority: Priority) -> Rc<Queue> {
    core.queues().add(&mut core.tasks().table().selector, core.id(), name, priority)
}

/// Changes the queue's priority. Members move with their run queue, so only the observed ones are
/// visited.
pub fn set_priority(core: &Core, queue: &Queue, priority: Priority) {
    queue.priority.set(priority);
    core.queues().note_change_to(priority);
    let mut table = core.tasks().table();
    table.selector.set_priority(queue.id(), priority);
    for &member in queue.observed.borrow().iter() {
        table.refresh(member, PriorityUpdate::Other);
    }
    drop(table);
    notify::flush(core);
}

/// Pauses the queue until a matching `resume`. Pauses nest.
pub fn pause(core: &Core, queue: &Queue) {
    set_pauses(core, queue, queue.pauses.get() + 1);
    for member in queue.awaiting_turn.take() {
        core.tasks().table().skip_turn(member);
    }
    notify::flush(core);
}

pub fn resume(core: &Core, queue: &Queue) {
    set_pauses(core, queue, queue.pauses.get() - 1);
}

fn set_pauses(core: &Core, queue: &Queue, pauses: usize) {
    queue.pauses.set(pauses);
    for id in queue.run_queues() {
        core.tasks().table().selector.set_enabled(id, pauses == 0);
    }
}

/// Limits the queue to `share` of the time. Only lifting the limit forgives a debt.
pub fn set_share(core: &Core, queue: &Rc<Queue>, share: Option<f64>) {
    let now = core.clock().now();
    match (queue.budget.get(), share) {
        (Some(old), Some(share)) => charge_to(core, queue, old.with_share(share, now), now, now),
        _ => set_budget(core, queue, share.map(Budget::new)),
    }
}

/// Replaces the queue's budget, and ends any pause that the old one caused.
fn set_budget(core: &Core, queue: &Queue, budget: Option<Budget>) {
    queue.budget.set(budget);
    if let Some(timer) = queue.repayment.take() {
        core.timers().disarm(timer);
        resume(core, queue);
    }
}

pub fn set_weight(core: &Core, queue: &Queue, weight: Option<u32>) {
    queue.weight.set(weight);
    for id in queue.run_queues() {
        core.tasks().table().selector.set_weight(id, weight);
    }
}

/// Runs work of `queue` outside the queue's own tasks, and charges it for the time.
#[inline(always)]
pub fn charged<R>(core: &Core, queue: Option<&Rc<Queue>>, f: impl FnOnce() -> R) -> R {
    struct Charge<'a>(&'a Core, &'a Rc<Queue>, Instant);

    impl Drop for Charge<'_> {
        fn drop(&mut self) {
            let Charge(core, queue, started) = *self;
            charge(core, queue, queue.priority(), started, core.clock().peek());
        }
    }

    let is_timed = |queue: &Queue| queue.budget.get().is_some() || queue.weight.get().is_some();
    let queue = queue.filter(|queue| is_timed(queue) && !queue.is_charging.replace(true));
    let _charge = queue.map(|queue| Charge(core, queue, core.clock().peek()));
    f()
}

/// Charges a run at `priority` to the queue's weight and budget, and pauses it while it is in debt.
#[inline]
pub(super) fn charge(
    core: &Core,
    queue: &Rc<Queue>,
    priority: Priority,
    started: Instant,
    ended: Instant,
) {
    queue.is_charging.set(false);
    if queue.weight.get().is_some() {
        (queue.charge_weight)(core, queue, priority, ended.nanos_since(started));
    }
    if let Some(budget) = queue.budget.get() {
        (queue.charge_budget)(core, queue, budget, started, ended);
    }
}

pub(super) fn charge_weight(core: &Core, queue: &Queue, priority: Priority, nanos: u64) {
    let selector = &mut core.tasks().table().selector;
    for id in queue.run_queues() {
        if selector.priority(id) == priority {
            selector.charge(id, nanos);
        }
    }
}

pub(super) fn charge_to(
    core: &Core,
    queue: &Rc<Queue>,
    mut budget: Budget,
    started: Instant,
    ended: Instant,
) {
    let repaid_at = budget.charge(started, ended);
    set_budget(core, queue, Some(budget));
    if let Some(repaid_at) = repaid_at {
        let debtor = queue.clone();
        let repay = move || context::current(|core| set_budget(core, &debtor, debtor.budget.get()));
        let class = TimerClass::exact(queue.priority());
        queue.repayment.set(Some(core.arm(repaid_at, class, Alarm::Call(Box::new(repay)))));
        pause(core, queue);
    }
}

/// Drops the queue's callbacks and aborts its futures.
pub fn close(core: &Core, queue: &Queue) {
    queue.is_closed.set(true);
    let members: Vec<_> = queue.members.borrow().iter().map(|&at| core.tasks().id_at(at)).collect();
    for task in members {
        lifecycle::cancel(core, task);
    }
}
