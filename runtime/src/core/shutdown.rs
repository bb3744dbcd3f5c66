//! Ending a loop: dropping its pending work, and then waiting for what it started on other threads.
//!
//! Each piece of work is dropped once, on the loop's thread, inside the loop. All of it is dropped
//! before any wait, since a job may be waiting for a channel that the work holds open.

use std::iter::successors;
use std::panic::Location;
use std::time::Duration;
use std::{io, thread};

use super::errors::LoopError;
use super::probe::Note;
use super::{Core, Presence, context};
use crate::remote::receive;
use crate::task::lifecycle;
use crate::util::instant::Instant;

/// The error hook must outlive jobs, which may panic as they end. But the hook may own the channel
/// that a logging job reads, so it is dropped once only jobs have been left for this long.
const HOOK_LIFETIME: Duration = Duration::from_secs(2);

/// Waits are polled, with pauses that double from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// What a shutdown can wait for, in order of rising importance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Job,
    /// Abandoning a write loses data, so that is reported to the error hook.
    Write,
}

/// Returns what is still awaited, if anything.
pub type Wait = Box<dyn FnMut() -> Option<Awaited>>;

/// Makes the shutdown wait until `check` returns `None`. Call this from `Local::release`.
///
/// The first check comes once all of the loop's work has been dropped.
pub fn wait_for(core: &Core, check: impl FnMut() -> Option<Awaited> + 'static) {
    core.shutdown_waits().borrow_mut().push(Box::new(check));
}

/// Ends the loop, waiting for other threads for at most `limit` in all.
pub fn shut_down(core: &Core, limit: Duration) {
    core.set_presence(Presence::Closing);
    context::scoped(core, || {
        receive::refuse_posts(core);
        drop_everything(core);
        core.probe().note(Note::Finished);
        drop_everything(core);
        let deadline = Instant::real_now() + limit;
        wait(core, deadline);
        // Commands are refused late, since one may carry an error from a destructor or a job.
        receive::refuse_commands(core);
        drop_everything(core);
        // The error hook may have started a write.
        if wait(core, deadline) == Some(Awaited::Write) {
            let cause = format!("a write was still under way {limit:?} after its loop was dropped");
            let error = io::Error::new(io::ErrorKind::TimedOut, cause);
            core.errors().report(LoopError::UnreportedIo { error });
            drop_everything(core);
        }
        drop(core.shutdown_waits().take());
        receive::unregister(core);
    });
    core.set_presence(Presence::Gone);
}

/// Returns what is still awaited at `deadline`, if anything.
fn wait(core: &Core, deadline: Instant) -> Option<Awaited> {
    let (mut pause, mut hook_needed_at) = (SHORTEST_PAUSE, Instant::real_now());
    loop {
        let awaited = check_waits(core)?;
        let now = Instant::real_now();
        if now >= deadline {
            return Some(awaited);
        }
        receive::everything(core);
        if awaited == Awaited::Write {
            hook_needed_at = now;
        } else if now - hook_needed_at >= HOOK_LIFETIME {
            core.isolate(Location::caller(), || core.errors().release_hook());
        }
        drop_everything(core);
        thread::sleep(pause.min(deadline - now));
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

/// The checks are moved out while they run, since one may drop user code.
fn check_waits(core: &Core) -> Option<Awaited> {
    let mut waits = core.shutdown_waits().take();
    let awaited = waits.iter_mut().filter_map(|check| check()).max();
    core.shutdown_waits().borrow_mut().append(&mut waits);
    awaited
}

/// Drops all pending work. Destructors may add more, so this repeats until there is none.
fn drop_everything(core: &Core) {
    while lifecycle::drop_all(core)
        || drop_microtasks(core)
        || drop_wakers(core)
        || drop_local(core)
    {}
}

fn drop_microtasks(core: &Core) -> bool {
    let Some(microtask) = core.microtasks().pop_any() else { return false };
    for microtask in successors(Some(microtask), |_| core.microtasks().pop_any()) {
        core.isolate(microtask.location, || drop(microtask));
    }
    true
}

fn drop_wakers(core: &Core) -> bool {
    drop_each(core, core.timers().take_all()) | drop_each(core, core.reactor().take_waiters())
}

fn drop_local(core: &Core) -> bool {
    let Some(local) = core.pop_local() else { return false };
    core.isolate(Location::caller(), || local.release(core));
    drop_each(core, vec![local])
}

/// Drops values one by one, since a second panic while the first unwinds would abort the process.
fn drop_each<T>(core: &Core, values: Vec<T>) -> bool {
    let any = !values.is_empty();
    for value in values {
        core.isolate(Location::caller(), || drop(value));
    }
    any
}
