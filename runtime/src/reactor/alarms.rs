//! Fires the timers that have expired.

use std::task::Waker;

use super::next_check::{BATCH, Burst};
use super::timers::{Alarm, TimerClass};
use crate::core::Core;
use crate::core::probe::Arrival;
use crate::sched::priority::Priority;
use crate::task::{wake, waker};
use crate::util::instant::Instant;

/// The alarm that wakes `waker`. One that a future arms never keeps the loop alive, since the future's
/// task does that, and its setting may change. A callback ends at once, so its alarm takes its setting.
#[inline]
pub fn waking(core: &Core, waker: &Waker) -> Alarm {
    if let Some(task) = waker::task_of(waker, core.id()) {
        return Alarm::Future(task);
    }
    let needs_hold = |task| !core.tasks().is_live_future(task) && core.tasks().keeps_alive(task);
    let keeps_alive = core.running().task().is_none_or(needs_hold);
    Alarm::Waker { waker: waker.clone(), keeps_alive }
}

pub fn set_throttled(core: &Core, is_throttled: bool) {
    core.timers().set_throttled(is_throttled);
    // Timers that were held back may be due now.
    core.next_check().check_by(core.timers().next());
}

/// Fires a batch of the timers that are due at `now`, in order. `now` must be exact, not an
/// estimate.
#[inline]
pub(super) fn fire_expired(core: &Core, now: Instant) {
    let timers = core.timers();
    let is_caught_up = !timers.may_be_due(now) || fire_some(core, now);
    core.next_check().set_behind(Burst::Timers, !is_caught_up);
    if is_caught_up {
        timers.set_caught_up(now);
    }
}

#[inline(never)]
fn fire_some(core: &Core, now: Instant) -> bool {
    let is_caught_up = fire_batch(core, now, |_| true);
    if !is_caught_up {
        fire_batch(core, now, TimerClass::is_urgent);
    }
    core.timers().next();
    is_caught_up
}

/// Fires a batch of the `wanted` classes. Returns whether no expired timer of those is left.
fn fire_batch(core: &Core, now: Instant, wanted: fn(TimerClass) -> bool) -> bool {
    if !core.timers().sort(now, wanted) {
        return false;
    }
    // The range is inclusive, so that exactly one batch of timers does not count as a burst.
    for _ in 0..=BATCH {
        let Some((alarm, ready_at)) = core.timers().pop_expired(now, wanted) else { return true };
        fire(core, alarm, ready_at);
    }
    false
}

pub fn fire(core: &Core, alarm: Alarm, ready_at: Instant) {
    let held_up = |arrival: &mut Arrival| arrival.ready_at = arrival.ready_at.min(ready_at);
    match alarm {
        Alarm::Future(task) => wake::backdated(core, held_up, || {
            wake::future(core, task);
            task
        }),
        Alarm::Callback(task) => wake::backdated(core, held_up, || {
            wake::enqueue(core, task);
            task.waker
        }),
        Alarm::Waker { waker, .. } => waker::wake_foreign(core, waker),
        Alarm::Call(f) => f(),
    }
}

/// Whether a timer is due whose task is more urgent than `priority`, or is unknown.
pub(super) fn has_expired_above(core: &Core, priority: Priority, now: Instant) -> bool {
    let outranks = |task| core.tasks().priority(task).is_some_and(|own| own.outranks(priority));
    let matters = |alarm: &Alarm| match *alarm {
        Alarm::Future(task) => core.tasks().resolve(task).is_some_and(outranks),
        Alarm::Callback(task) => outranks(task),
        Alarm::Waker { .. } | Alarm::Call(_) => true,
    };
    core.timers().may_be_due(now) && core.timers().any_expired(now, matters)
}
