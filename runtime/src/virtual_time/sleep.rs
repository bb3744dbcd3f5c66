//! Deciding between waiting, jumping and reporting a deadlock.

use super::{jobs, peers, shared_clock, stall};
use crate::core::Core;
use crate::core::probe::Note;
use crate::reactor::sleep::{block, has_work};
use crate::reactor::{Driver, OnDeadlock, events};
use crate::util::instant::Instant;
use crate::util::virtual_clock::VirtualClock;

/// Lets the clock get to `deadline`, unless work arrives first. `limit` is when the host wants its
/// thread back, and also bounds any wait in real time.
pub fn sleep(core: &Core, clock: &VirtualClock, deadline: Instant, limit: Instant) {
    events::poll_if_due(core, clock.now(), None);
    if has_work(core) {
        return;
    }
    let limit = limit.unless_never().map_or(limit, |at| Instant::real_now() + (at - clock.now()));
    if core.clock_holds().any() {
        // A seeded job cannot wait for a clock that is held, perhaps for that very job.
        if !jobs::start_next(core) {
            block(core, limit);
        }
        return;
    }
    let workers = shared_clock::begin_sleep(core, clock);
    let deadline = deadline.min(workers.deadline);
    let awaited_until = peers::awaited_until(core).max(workers.busy_until);
    if let Some(until) = stall::end(core, awaited_until, deadline) {
        block(core, until.min(limit));
        stall::keep_pace(core, clock, deadline);
        if core.remote().has_mail() {
            peers::note_wake(core);
        }
    } else if !has_work(core) && !shared_clock::sleep_as_worker(core, clock, deadline) {
        jump(core, clock, deadline);
    }
    shared_clock::wake_up(core, clock);
}

/// Jumps to `deadline`. If there is none, waits for a wake, and reports a deadlock if none comes.
fn jump(core: &Core, clock: &VirtualClock, deadline: Instant) {
    let on_deadlock = core.parker().on_deadlock.get();
    let give_up_at = match on_deadlock {
        _ if deadline < Instant::NEVER => Instant::NEVER,
        OnDeadlock::Wait => Instant::NEVER,
        OnDeadlock::WarnAfter(time) | OnDeadlock::FailAfter(time) => Instant::real_now() + time,
    };
    // If the last sender goes during this wait, the next wait is the one that counts.
    let had_senders = core.remote().has_senders();
    match core.parker().driver() {
        Some(driver) => {
            let jump = || clock.jump_to(driver.limit_jump(deadline, give_up_at));
            core.remote().notifier().sleep(jump);
        }
        None if deadline < Instant::NEVER => return clock.jump_to(deadline),
        None => _ = block(core, give_up_at),
    }
    let has_jobs = || core.parker().driver().is_some_and(Driver::has_jobs);
    if !had_senders && Instant::real_now() >= give_up_at && !has_work(core) && !has_jobs() {
        if let OnDeadlock::WarnAfter(_) = on_deadlock {
            core.parker().on_deadlock.set(OnDeadlock::Wait);
            return core.probe().note(Note::SeemsDeadlocked);
        }
        core.probe().note(Note::Deadlocked);
    }
}
