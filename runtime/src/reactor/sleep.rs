//! Sleeping until something arrives or is due, on either clock.

use super::events;
use crate::core::Core;
use crate::core::probe::Note;
use crate::sched::selector::PriorityMask;
use crate::sys::threads;
use crate::util::instant::Instant;
use crate::virtual_time;

/// The time by which the loop must run again.
pub fn next_deadline(core: &Core) -> Instant {
    core.timers().next().min(core.next_check().frame_deadline().due)
}

/// Whether the loop has something to do other than wait for a deadline.
#[inline]
pub fn has_work(core: &Core) -> bool {
    core.remote().has_mail()
        || core.tasks().has_runnable(PriorityMask::Everything)
        || core.microtasks().is_pending()
        || core.next_check().is_behind()
        || core.parker().driver_has_work()
}

/// Blocks until something arrives, the next deadline, or `limit`.
pub fn until(core: &Core, limit: Instant) {
    // The probe is told first, since it may give the loop work.
    core.probe().note(Note::FallingAsleep);
    let deadline = next_deadline(core).min(limit);
    if deadline > core.clock().now() && !has_work(core) {
        match core.clock().as_virtual() {
            Some(clock) => virtual_time::sleep(core, clock, deadline, limit),
            None if core.parker().spin().is_zero() => {
                let shared = core.timers().next_shared(core.now());
                in_real_time(core, shared.min(core.next_check().frame_deadline().due).min(limit));
            }
            None => in_real_time(core, deadline),
        }
    }
    core.synchronize();
    if core.probe().is_watching() {
        core.probe().note(Note::Awake);
    }
    core.next_check().check_by(Instant::ZERO);
}

fn in_real_time(core: &Core, deadline: Instant) {
    threads::prepare_to_sleep();
    let spin = core.parker().spin();
    let spin_from = deadline.unless_never().map_or(deadline, |time| time - spin);
    if spin.is_zero() || spin_from > core.clock().now() {
        if block(core, spin_from) {
            events::plan_next_poll(core, core.now(), None);
        }
        return;
    }
    while core.synchronize() < deadline && !has_work(core) {
        events::poll_if_due(core, core.now(), None);
        std::hint::spin_loop();
    }
}

/// Blocks until `deadline`, unless another thread has notified the loop. Returns whether it
/// blocked.
pub fn block(core: &Core, deadline: Instant) -> bool {
    core.remote().notifier().sleep(|| events::wait(core, deadline))
}
