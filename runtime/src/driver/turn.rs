//! One turn of the loop, in the browser's order.

use crate::core::Core;
use crate::frame::update::render_if_due;
use crate::ground::instant::Instant;
use crate::ground::selector::Reach;
use crate::idle;

/// Turns the loop once, unless `is_over` ends the turn early. It sleeps no later than `limit`.
#[inline(always)]
pub fn turn(core: &Core, limit: Instant, is_over: &impl Fn() -> bool) {
    core.run_next_task(reach(core)); // And the microtask checkpoint after it.
    if core.is_uneventful() || is_over() {
        return;
    }
    core.take_in();
    render_if_due(core);
    if !core.has_runnable(Reach::AboveIdle) && !is_over() {
        idle_or_sleep(core, limit);
        core.take_in();
    }
}

/// A due frame holds back all but the most urgent tasks.
#[inline]
fn reach(core: &Core) -> Reach {
    if core.is_frame_due() { Reach::AheadOfFrame } else { Reach::AboveIdle }
}

#[inline(never)]
pub fn idle_or_sleep(core: &Core, limit: Instant) {
    if !idle::run_one(core) {
        core.sleep(limit.min(idle::next_chance(core)));
    }
}
