//! Virtual time in a page, which has no jobs, workers or sockets to wait for.

use crate::core::Core;
use crate::reactor::sleep::block;
use crate::util::instant::Instant;
use crate::util::virtual_clock::VirtualClock;

/// Jumps to `deadline`, unless the clock is held.
pub fn sleep(core: &Core, clock: &VirtualClock, deadline: Instant, _limit: Instant) {
    if core.clock_holds().any() {
        return;
    }
    match deadline.unless_never() {
        Some(deadline) => clock.jump_to(deadline),
        None => _ = block(core, Instant::NEVER),
    }
}
