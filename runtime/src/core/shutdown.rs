//! Ending a loop: dropping its pending work, and then waiting for what it started on other threads.
//!
//! Each piece of work is dropped once, on the loop's thread, inside the loop. All of it is dropped
//! before any wait, since a job may be waiting for a channel that the work holds open.

use std::any::Any;
use std::cell::RefCell;
use std::iter::successors;
use std::panic::Location;
use std::time::Duration;
use std::{io, thread};

use super::errors::LoopError;
use super::{Core, Local, Presence, context};
use crate::remote::receive;
use crate::task::lifecycle;
use crate::util::instant::Instant;

/// The error hook must hear of a job that panics as it ends, but the hook may itself hold open the
/// channel that a logging job reads. So it is dropped once only jobs have been left for this long.
const HOOK_LIFETIME: Duration = Duration::from_secs(2);

/// Waits are polled, with pauses that double from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// What a loop's end can wait for, with the more important last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Job,
    /// Giving up on a write loses data, so the error hook hears of that.
    Write,
}

/// Says what is still awaited, if anything.
type Wait = Box<dyn FnMut() -> Option<Awaited>>;

/// The waits that have been asked for, until `drop_local` collects them.
#[derive(Default)]
struct NewWaits(RefCell<Vec<Wait>>);

impl Local for NewWaits {
    fn new(_: &Core) -> Self {
        NewWaits::default()
    }
}

/// Makes the loop's end wait until `check` gives `None`. Call this from [`Local::release`].
///
/// The first check comes once all of the loop's work has been dropped.
pub fn wait_for(core: &Core, check: impl FnMut() -> Option<Awaited> + 'static) {
    core.local::<NewWaits>().0.borrow_mut().push(Box::new(check));
}

/// Ends the loop, waiting for other threads for at most `limit` in all.
pub fn shut_down(core: &Core, limit: Duration) {
    core.set_presence(Presence::Closing);
    context::scoped(core, || {
        let mut waits = Vec::new();
        receive::refuse_posts(core);
        drop_everything(core, &mut waits);
        core.probe().finish();
        drop_everything(core, &mut waits);
        let deadline = Instant::real_now() + limit;
        wait(core, &mut waits, deadline);
        // This comes late, since a command may carry an error that a destructor or a job met.
        receive::refuse_commands(core);
        drop_everything(core, &mut waits);
        // The error hook may have started a write.
        if wait(core, &mut waits, deadline) == Some(Awaited::Write) {
            let cause = format!("a write was still under way {limit:?} after its loop was dropped");
            let error = io::Error::new(io::ErrorKind::TimedOut, cause);
            core.errors().report(LoopError::UnreportedIo { error });
            drop_everything(core, &mut waits);
        }
        receive::unregister(core);
    });
    core.set_presence(Presence::Gone);
}

/// Returns what is still awaited at `deadline`, if anything.
fn wait(core: &Core, waits: &mut Vec<Wait>, deadline: Instant) -> Option<Awaited> {
    let (mut pause, mut hook_needed_at) = (SHORTEST_PAUSE, Instant::real_now());
    loop {
        let awaited = waits.iter_mut().filter_map(|check| check()).max()?;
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
        drop_everything(core, waits);
        thread::sleep(pause.min(deadline - now));
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

/// Destructors may add more work, so this goes round until there is none.
fn drop_everything(core: &Core, waits: &mut Vec<Wait>) {
    while lifecycle::drop_all(core)
        || drop_microtasks(core)
        || drop_wakers(core)
        || drop_local(core, waits)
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

fn drop_local(core: &Core, waits: &mut Vec<Wait>) -> bool {
    let Some(local) = core.pop_local() else { return false };
    if let Some(NewWaits(new)) = (&*local as &dyn Any).downcast_ref() {
        waits.append(&mut new.take());
    }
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
