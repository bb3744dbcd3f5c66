//! One turn of the loop, in the browser's order.

use crate::core::Core;
use crate::core::scheduling::run;
use crate::core::waiting::{intake, sleep};
use crate::frame::update::render_if_due;
use crate::ground::instant::Instant;
use crate::ground::selector::Reach;
use crate::idle;
use crate::pacing::Agenda;

/// Turns the loop once, unless `is_over` ends the turn early. It sleeps no later than `limit`.
#[inline(always)]
pub fn turn(core: &Core, agenda: &Agenda, limit: Instant, is_over: &impl Fn() -> bool) {
    run::next(core, reach(core, agenda)); // And the microtask checkpoint after it.
    if is_uneventful(core) || is_over() {
        return;
    }
    intake::everything(core);
    render_if_due(core, agenda);
    if is_out_of_work(core) && !is_over() {
        idle_or_sleep(core, limit);
        intake::everything(core);
    }
}

/// A due frame holds back all but the most urgent tasks, and so does the rest of a burst.
#[inline(always)]
fn reach(core: &Core, agenda: &Agenda) -> Reach {
    let lookout = core.lookout();
    if !lookout.is_calm(core.now()) && (lookout.is_behind() || agenda.is_frame_due(core)) {
        return Reach::Urgent;
    }
    Reach::AboveIdle
}

/// Whether the rest of the turn would do nothing: nothing has arrived, no frame is due, and another
/// task waits. A busy loop finds this in nearly every turn.
#[inline(always)]
fn is_uneventful(core: &Core) -> bool {
    core.lookout().is_calm(core.now())
        && !core.remote().is_ringing()
        && core.tasks().has_runnable(Reach::AboveIdle)
}

#[inline]
pub fn is_out_of_work(core: &Core) -> bool {
    !core.tasks().has_runnable(Reach::AboveIdle) && !core.lookout().is_behind()
}

#[inline(never)]
pub fn idle_or_sleep(core: &Core, limit: Instant) {
    core.tasks().table().selector.rest();
    if !idle::run_one(core) {
        sleep::until(core, limit.min(idle::next_chance(core)));
    }
}
