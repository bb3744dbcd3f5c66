//! How long the clock stands still for replies from outside.
//!
//! A peer that never stops sending would hold the clock for ever. So after its first second, a stall
//! lets the clock keep pace with real time. A timeout that is set meanwhile still gets its second.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::LONGEST_WAIT;
use crate::core::{Core, Local};
use crate::util::instant::Instant;
use crate::util::virtual_clock::VirtualClock;

struct Stall {
    /// The clock's time when the stall began.
    start: Instant,
    /// The real time from which the clock keeps pace.
    paced_from: Instant,
    /// The deadlines of new timeouts, each with the real time before which it must not fire.
    timeouts: BTreeMap<Instant, Instant>,
}

struct Current(RefCell<Option<Stall>>);

impl Local for Current {
    fn new(_: &Core) -> Self {
        Current(RefCell::new(None))
    }
}

#[cold]
pub fn note_new_timeout(core: &Core, deadline: Instant) {
    if let Some(stall) = &mut *core.local::<Current>().0.borrow_mut() {
        stall.timeouts.insert(deadline, Instant::real_now() + LONGEST_WAIT);
    }
}

/// The real time until which a jump to `deadline` must wait, if it must.
pub(super) fn end(
    core: &Core,
    awaited_until: Option<Instant>,
    deadline: Instant,
) -> Option<Instant> {
    let (local, real_now) = (core.local::<Current>(), Instant::real_now());
    let mut current = local.0.borrow_mut();
    let Some(awaited_until) = awaited_until.filter(|&until| until > real_now) else {
        *current = None;
        return None;
    };
    let stall = current.get_or_insert_with(|| Stall {
        start: core.clock().now(),
        paced_from: real_now + LONGEST_WAIT,
        timeouts: BTreeMap::new(),
    });
    // Earlier timeouts have fired or been dropped.
    stall.timeouts = stall.timeouts.split_off(&deadline);
    let due = stall.paced_from + (deadline - stall.start);
    let due = stall.timeouts.get(&deadline).map_or(due, |&earliest| due.max(earliest));
    Some(awaited_until.min(due)).filter(|&end| end > real_now)
}

/// Moves the clock after a wait. It stays short of `deadline`, which only a jump may reach.
pub(super) fn keep_pace(core: &Core, clock: &VirtualClock, deadline: Instant) {
    if let Some(stall) = &*core.local::<Current>().0.borrow() {
        let paced = stall.start + (Instant::real_now() - stall.paced_from);
        clock.jump_to(paced.min(deadline - Duration::from_nanos(1)));
    }
}
