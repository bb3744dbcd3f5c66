//! `should_yield` in a page, where reading the clock is a call into JavaScript that can cost ten
//! times as much as an item of work.
//!
//! While items are quick, the number of calls between two readings doubles, up to a limit. It
//! returns to zero after a slow stretch, and whenever anything uses the task table, so every poll
//! starts afresh and newly queued work is seen at once.

use std::cell::Cell;
use std::time::Duration;

use super::slice;
use crate::core::Core;
use crate::util::instant::Instant;
use crate::util::virtual_clock::Step;

/// This bounds how many items can pass unnoticed when they turn slow.
const MOST_SKIPPED: u32 = 63;

/// Two ticks of Chromium's clock.
const QUICK: Duration = Duration::from_micros(200);

thread_local! {
    static SKIPS_LEFT: Cell<u32> = const { Cell::new(0) };
    static SKIPS: Cell<u32> = const { Cell::new(0) };
    static LAST_READING: Cell<Instant> = const { Cell::new(Instant::ZERO) };
}

/// Whether this call may answer "no" without reading the clock.
#[inline(always)]
pub fn skip() -> bool {
    let left = SKIPS_LEFT.get();
    SKIPS_LEFT.set(left.saturating_sub(1));
    left > 0
}

#[inline(always)]
pub fn stop_skipping() {
    SKIPS_LEFT.set(0);
    SKIPS.set(0);
}

#[inline(never)]
pub fn should_yield(core: &Core) -> bool {
    let (skips, now) = (SKIPS.get(), core.clock().estimate(Step::WithinTask));
    let should_yield = slice::should_yield_at(core, now);
    let is_quick = now < LAST_READING.replace(now) + QUICK && core.clock().as_virtual().is_none();
    SKIPS.set(if is_quick && !should_yield { MOST_SKIPPED.min(2 * skips + 1) } else { 0 });
    SKIPS_LEFT.set(SKIPS.get());
    should_yield
}
