//! Polls the system for I/O events, and wakes the tasks that wait for them.

use std::time::Duration;

use super::next_check::{BATCH, Burst};
use crate::core::Core;
use crate::core::probe::Note;
use crate::sched::priority::Priority;
use crate::task::waker;
use crate::util::instant::Instant;

/// How often a busy loop considers polling I/O, and how often while a waiter outranks its work.
const CHECK_INTERVAL: Duration = Duration::from_micros(50);
const PROMPT_INTERVAL: Duration = Duration::from_micros(15);

/// If no waiter outranks the running work, I/O is polled only after this long or this many tasks.
const LONGEST_INTERVAL: Duration = Duration::from_micros(500);
const MOST_TASKS_BETWEEN_POLLS: u64 = 64;

/// One batch of sources can wake a reader and a writer each.
const WAKES_PER_BATCH: usize = 2 * BATCH;

pub fn poll(core: &Core) {
    core.parker().poll();
    deliver(core);
}

/// Polls I/O if a poll is due. `running` is the priority of the task that this interrupts. Virtual
/// time may stand still, so there a poll is always due.
pub fn poll_if_due(core: &Core, now: Instant, running: Option<Priority>) {
    let is_behind = core.next_check().is_behind_with(Burst::Sockets);
    if is_behind || now >= core.next_check().next_io_poll() {
        let work = running.or_else(|| core.tasks().top_priority());
        if is_behind || core.reactor().has_sources() && could_matter(core, now, work) {
            poll(core);
            core.next_check().set_last_io_poll(now, core.running().polls());
        }
        plan_next_poll(core, now, work);
    }
}

fn could_matter(core: &Core, now: Instant, work: Option<Priority>) -> bool {
    let Some(work) = work.filter(|_| core.clock().as_virtual().is_none()) else { return true };
    let (time, tasks) = core.next_check().last_io_poll();
    core.reactor().has_waiter_above(work)
        // A waiter is counted at the priority that it had when it began to wait.
        || core.queues().highest_change().outranks(work)
        || now >= time + LONGEST_INTERVAL
        || core.running().polls() >= tasks + MOST_TASKS_BETWEEN_POLLS
}

/// Sleeps until an event, an unpark or `deadline`, which is on the OS clock.
pub(super) fn wait(core: &Core, deadline: Instant) {
    core.parker().sleep(deadline);
    // The clock is read first, since the tasks that are about to be queued take their age from it.
    core.synchronize();
    deliver(core);
    core.next_check().set_last_io_poll(core.now(), core.running().polls());
}

pub(super) fn plan_next_poll(core: &Core, now: Instant, work: Option<Priority>) {
    if core.clock().as_virtual().is_none() {
        let is_outranked = work.is_some_and(|work| core.reactor().has_waiter_above(work));
        let interval = if is_outranked { PROMPT_INTERVAL } else { CHECK_INTERVAL };
        core.next_check().set_next_io_poll(now + interval);
    }
    core.probe().note(Note::Review);
}

#[inline]
fn deliver(core: &Core) {
    let reactor = core.reactor();
    let mut is_behind = reactor.record_reports();
    if reactor.has_woken() {
        for woken in std::iter::from_fn(|| reactor.pop_woken()).take(WAKES_PER_BATCH) {
            waker::wake_foreign(core, woken);
        }
        is_behind |= reactor.has_woken();
    }
    core.next_check().set_behind(Burst::Sockets, is_behind);
}
