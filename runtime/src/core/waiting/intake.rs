//! Taking in what has arrived, a bounded piece at a time.

use super::lookout::HostInput;
use super::{alarms, events};
use crate::core::Core;
use crate::core::probe::Note;
use crate::core::scheduling::checkpoint;
use crate::core::threads::{Reason, receive};
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;

/// Queues what has arrived: posts and wakes from other threads, ripe timers, and ready I/O.
///
/// If a burst is left over, the lookout says that the loop is behind.
#[inline]
pub fn everything(core: &Core) {
    from_threads(core);
    if core.now() >= core.lookout().next_check() {
        timers_and_io(core);
    }
    guest(core);
}

#[inline]
pub fn guest(core: &Core) {
    if let Some(guest) = core.parker().guest() {
        guest.attend();
    }
}

#[inline]
pub fn from_threads(core: &Core) {
    if core.remote().is_ringing() {
        receive_mail(core);
    }
}

pub fn timers(core: &Core) {
    timed(core, |now| alarms::fire_ripe(core, now));
}

pub fn io(core: &Core) {
    timed(core, |now| events::poll_if_due(core, now, None));
}

/// Unless it is part of a burst, this is too short and too frequent to be worth reading the clock.
#[inline(never)]
fn receive_mail(core: &Core) {
    if core.lookout().is_behind() {
        return timed(core, |_| receive::everything(core));
    }
    receive::everything(core);
    checkpoint::perform(core);
}

#[inline(never)]
fn timers_and_io(core: &Core) {
    timed(core, |now| {
        alarms::fire_ripe(core, now);
        events::poll_if_due(core, now, None);
        core.lookout().plan_check(core.timers().earliest());
    });
}

#[inline(always)]
fn timed(core: &Core, take_in: impl FnOnce(Instant)) {
    let (lookout, started) = (core.lookout(), core.synchronize());
    let was_behind = lookout.is_behind();
    take_in(started);
    // A foreign waker or an error hook may have queued microtasks.
    checkpoint::perform(core);
    // The next task is not to be charged for this.
    core.set_now(core.clock().now());
    let took = core.now() - started;
    lookout.count_intake(took);
    if was_behind || lookout.is_behind() || core.probe().is_notable(core.now().nanos_since(started))
    {
        core.probe().note(Note::TookIn(started));
    }
}

/// Whether work that is more urgent than `priority` waits, the driver's own included. It runs
/// nothing, and leaves ripe timers where they are, since those join their queues only between tasks.
#[inline]
pub fn has_more_urgent_than(core: &Core, priority: Priority, now: Instant) -> bool {
    let lookout = core.lookout();
    now >= lookout.appointment().overdue.min(lookout.end_of_stay())
        || now >= lookout.next_io_poll() && look_around(core, priority)
        || core.tasks().has_runnable_above(priority)
}

#[inline(never)]
fn look_around(core: &Core, priority: Priority) -> bool {
    let now = core.clock().synchronize();
    receive::tasks(core);
    // A command may be urgent, but cannot be carried out in the middle of a task.
    if core.remote().is_ringing_for(Reason::Command) || alarms::has_ripe_above(core, priority, now)
    {
        return true;
    }
    events::poll_if_due(core, now, Some(priority));
    // The rest of a burst may hold anything, but an urgent task would only be run again first.
    !priority.is_urgent() && (core.lookout().is_behind() || heed_host_input(core))
}

/// If the embedding host has input waiting, ends the loop's stay and says so.
pub fn heed_host_input(core: &Core) -> bool {
    let ask = |(location, is_pending): &HostInput| core.isolate(location, is_pending);
    let is_pending = core.lookout().host_input().and_then(ask) == Some(true);
    if is_pending && core.lookout().end_of_stay() < Instant::NEVER {
        core.lookout().set_end_of_stay(Instant::DAWN);
    }
    is_pending
}
