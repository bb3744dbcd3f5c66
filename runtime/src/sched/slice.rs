//! Whether the running code's time is up.

use super::current::priority;
use crate::core::Core;
use crate::reactor::intake;
use crate::sched::priority::Priority;
use crate::sched::selector::PIECE;
use crate::task::TaskId;
use crate::util::instant::Instant;
use crate::util::virtual_clock::Step;

/// Whether the running code has used up its slice, or more urgent work waits.
#[inline]
pub fn should_yield(core: &Core) -> bool {
    should_yield_at(core, core.clock().estimate(Step::WithinTask))
}

#[inline(always)]
pub fn should_yield_at(core: &Core, now: Instant) -> bool {
    let started = core.now();
    // Work that runs on a share yields only to urgent priorities, until its piece is used up.
    let is_on_share = core.running().is_on_share() && now < started + PIECE;
    let bar = if is_on_share { Priority::UserBlocking } else { priority(core) };
    now >= started + core.slice()
        || intake::has_more_urgent_than(core, bar, now)
        || core.running().turn_of().is_some_and(|proxy| outranks(core, proxy, bar))
}

/// A wrapper whose turn it is waits in no queue, but for the task's earlier branches to yield.
#[cold]
fn outranks(core: &Core, proxy: TaskId, bar: Priority) -> bool {
    core.tasks().priority(proxy).is_some_and(|priority| priority.outranks(bar))
}
