//! Asking the system for I/O events, and waking whoever they concern.

use std::time::Duration;

use super::lookout::{BATCH, Burst};
use crate::core::Core;
use crate::core::tasks::waker;
use crate::ground::instant::Instant;

/// How often a busy loop polls I/O. A poll can cost a microsecond, which is 2% of this.
const IO_INTERVAL: Duration = Duration::from_micros(50);

/// A batch of sources, each with a reader and a writer.
const WAKES_PER_PIECE: usize = 2 * BATCH;

pub fn poll(core: &Core) {
    core.parker().look();
    deliver(core, || ());
}

/// On virtual time, which may stand still, it is always due.
pub(super) fn poll_if_due(core: &Core, now: Instant) {
    let is_behind = core.lookout().is_behind_with(Burst::Sockets);
    if is_behind || now >= core.lookout().next_io_poll() {
        if is_behind || core.reactor().has_sources() {
            poll(core);
        }
        plan_next_poll(core, now);
    }
}

/// Sleeps until an event, an unpark or `deadline`, which is on the OS clock.
pub(super) fn wait(core: &Core, deadline: Instant) {
    core.parker().sleep(deadline);
    // The tasks about to be queued take their age from the time.
    deliver(core, || {
        core.synchronize();
    });
}

pub(super) fn plan_next_poll(core: &Core, now: Instant) {
    if core.clock().as_virtual().is_none() {
        core.lookout().set_next_io_poll(now + IO_INTERVAL);
    }
    core.probe().review();
}

#[inline]
fn deliver(core: &Core, before_waking: impl FnOnce()) {
    let reactor = core.reactor();
    let mut is_behind = reactor.record_reports();
    if reactor.has_woken() {
        before_waking();
        let woken = std::iter::from_fn(|| reactor.pop_woken()).take(WAKES_PER_PIECE);
        woken.for_each(|woken| waker::wake_foreign(core, woken));
        is_behind |= reactor.has_woken();
    }
    core.lookout().set_behind(Burst::Sockets, is_behind);
}
