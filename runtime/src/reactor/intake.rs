//! Intake: queues the work that has arrived, in bounded batches.

use super::{alarms, events};
use crate::core::Core;
use crate::core::host::HostInput;
use crate::core::probe::Note;
use crate::remote::{Reason, receive};
use crate::sched::checkpoint;
use crate::sched::priority::Priority;
use crate::util::instant::Instant;

/// Queues what has arrived: posts and wakes from other threads, expired timers, and ready I/O.
///
/// If part of a burst is left over, `NextCheck::is_behind` says so afterwards.
#[inline]
pub fn everything(core: &Core) {
    from_threads(core);
    if core.now() >= core.next_check().due() {
        timers_and_io(core);
    }
    driver(core);
}

#[inline]
pub fn driver(core: &Core) {
    if let Some(driver) = core.parker().driver() {
        driver.between_tasks();
    }
}

#[inline]
pub fn from_threads(core: &Core) {
    if core.remote().has_mail() {
        receive_mail(core);
    }
}

pub fn timers(core: &Core) {
    timed(core, |now| alarms::fire_expired(core, now));
}

pub fn io(core: &Core) {
    timed(core, |now| events::poll_if_due(core, now, None));
}

/// Receives what other threads have sent. Outside a burst this is too short and frequent to be
/// worth timing.
#[inline(never)]
fn receive_mail(core: &Core) {
    if core.next_check().is_behind() {
        return timed(core, |_| receive::everything(core));
    }
    receive::everything(core);
    checkpoint::perform(core);
}

#[inline(never)]
fn timers_and_io(core: &Core) {
    timed(core, |now| {
        alarms::fire_expired(core, now);
        events::poll_if_due(core, now, None);
        core.next_check().plan_check(core.timers().earliest());
    });
}

#[inline(always)]
fn timed(core: &Core, take_in: impl FnOnce(Instant)) {
    let (next_check, started) = (core.next_check(), core.synchronize());
    let was_behind = next_check.is_behind();
    take_in(started);
    // A foreign waker or an error hook may have queued microtasks.
    checkpoint::perform(core);
    // The clock is read again, so that the next task is not charged for the intake.
    core.set_now(core.clock().now());
    let took = core.now() - started;
    next_check.count_intake(took);
    if was_behind
        || next_check.is_behind()
        || core.probe().is_notable(core.now().nanos_since(started))
    {
        core.probe().note(Note::TookIn(started));
    }
}

/// Whether work that is more urgent than `priority` waits, including the driver's. This runs
/// nothing and fires no timer, since timers are queued only between tasks.
#[inline]
pub fn has_more_urgent_than(core: &Core, priority: Priority, now: Instant) -> bool {
    let next_check = core.next_check();
    now >= next_check.frame_deadline().overdue.min(core.host().deadline())
        || now >= next_check.next_io_poll() && check_for_urgent_work(core, priority)
        || core.tasks().has_runnable_above(priority)
}

#[inline(never)]
fn check_for_urgent_work(core: &Core, priority: Priority) -> bool {
    let now = core.clock().synchronize();
    receive::tasks(core);
    // A command may be urgent, but cannot be carried out in the middle of a task.
    if core.remote().is_notified_of(Reason::Command)
        || alarms::has_expired_above(core, priority, now)
    {
        return true;
    }
    events::poll_if_due(core, now, Some(priority));
    // The rest of a burst may hold more urgent work. An urgent task does not yield to it, since it
    // would be picked again first.
    !priority.is_urgent() && (core.next_check().is_behind() || poll_host_input(core))
}

/// Returns whether the embedding host has input waiting. If so, the host's deadline expires at
/// once.
pub fn poll_host_input(core: &Core) -> bool {
    let ask = |(location, is_pending): &HostInput| core.isolate(location, is_pending);
    let is_pending = core.host().input().and_then(ask) == Some(true);
    if is_pending && core.host().deadline() < Instant::NEVER {
        core.host().set_deadline(Instant::ZERO);
    }
    is_pending
}
