//! One turn of the loop, in the browser's order.

use crate::core::Core;
use crate::event_loop::idle;
use crate::event_loop::pacing::FrameSchedule;
use crate::reactor::{intake, sleep};
use crate::sched::run;
use crate::sched::selector::PriorityMask;
use crate::util::instant::Instant;
use crate::web::frame::update::render_if_due;

/// Turns the loop once, unless `is_over` ends the turn early. It sleeps no later than `limit`.
#[inline(always)]
pub fn turn(core: &Core, schedule: &FrameSchedule, limit: Instant, is_over: &impl Fn() -> bool) {
    run::next(core, mask(core, schedule)); // And the microtask checkpoint after it.
    if is_uneventful(core) || is_over() {
        return;
    }
    intake::everything(core);
    render_if_due(core, schedule);
    if is_out_of_work(core) && !is_over() {
        idle_or_sleep(core, limit);
        intake::everything(core);
    }
}

/// A due frame holds back all but the most urgent tasks, and so does the rest of a burst.
#[inline(always)]
pub fn mask(core: &Core, schedule: &FrameSchedule) -> PriorityMask {
    let next_check = core.next_check();
    if !next_check.is_before(core.now()) && (next_check.is_behind() || schedule.is_frame_due(core))
    {
        return PriorityMask::Urgent;
    }
    PriorityMask::AboveIdle
}

/// Whether the rest of the turn would do nothing: nothing has arrived, no frame is due, and another
/// task waits. A busy loop finds this in nearly every turn.
#[inline(always)]
fn is_uneventful(core: &Core) -> bool {
    core.next_check().is_before(core.now())
        && !core.remote().has_mail()
        && core.tasks().has_runnable(PriorityMask::AboveIdle)
}

#[inline]
pub fn is_out_of_work(core: &Core) -> bool {
    !core.tasks().has_runnable(PriorityMask::AboveIdle) && !core.next_check().is_behind()
}

#[inline(never)]
pub fn idle_or_sleep(core: &Core, limit: Instant) {
    core.tasks().table().selector.rest();
    if !idle::run_one(core) {
        sleep::until(core, limit.min(idle::next_chance(core)));
    }
}
