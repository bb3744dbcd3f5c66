//! `should_yield` in a page, where reading the clock is a call into JavaScript that can cost ten
//! times as much as an item of work.
//!
//! The more calls there have been in the last tick of the clock, the more of them skip the reading.
//! Skipping stops after a slow stretch, and whenever anything uses the task table, so every poll
//! starts afresh and newly queued work is seen at once.

use std::cell::Cell;

use super::slice;
use crate::core::context;
use crate::util::virtual_clock::Step;

/// This bounds how many items can pass unnoticed when they turn slow.
const MOST_SKIPPED: u32 = 63;

/// The resolution of Chromium's clock.
const TICK_NANOS: u64 = 100_000;

/// `RECENT_CALLS` spans one or two ticks, so this many readings are about 10 µs apart.
const RECENT_READINGS: u32 = 16;

thread_local! {
    static SKIPS_LEFT: Cell<u32> = const { Cell::new(0) };
    /// The calls since skipping last stopped. Each tick halves the count.
    static RECENT_CALLS: Cell<u32> = const { Cell::new(0) };
    static LAST_TICK: Cell<u64> = const { Cell::new(0) };
}

#[inline(always)]
pub fn should_yield() -> bool {
    let Some(left) = SKIPS_LEFT.get().checked_sub(1) else { return check() };
    SKIPS_LEFT.set(left);
    false
}

#[inline(always)]
pub fn stop_skipping() {
    SKIPS_LEFT.set(0);
    RECENT_CALLS.set(0);
}

#[cold]
#[inline(never)]
fn check() -> bool {
    context::with("should_yield", |core| {
        // The count is read first, since `should_yield_at` uses the task table.
        let (calls, now) = (RECENT_CALLS.get(), core.clock().estimate(Step::WithinTask));
        let should_yield = slice::should_yield_at(core, now);
        let tick = now.as_nanos() / TICK_NANOS;
        let calls = match tick.wrapping_sub(LAST_TICK.replace(tick)) {
            _ if should_yield || core.clock().as_virtual().is_some() => 0,
            0 => calls,
            1 => calls / 2,
            _ => 0,
        };
        SKIPS_LEFT.set(MOST_SKIPPED.min(calls / RECENT_READINGS));
        RECENT_CALLS.set(calls.saturating_add(SKIPS_LEFT.get() + 1));
        should_yield
    })
}
