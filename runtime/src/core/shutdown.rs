//! Dropping a loop's pending work: each piece once, on the loop's thread, inside the loop.

use std::iter::successors;
use std::panic::Location;

use super::tasks::lifecycle;
use super::threads::receive;
use super::{Core, Presence, context};

pub fn shut_down(core: &Core) {
    core.set_presence(Presence::Closing);
    context::scoped(core, || {
        receive::refuse_posts(core);
        drop_everything(core);
        core.probe().finish();
        drop_everything(core);
        // Last, since a command may carry an error that all that dropping brought to light.
        receive::refuse_commands(core);
        drop_everything(core);
        lifecycle::hand_over_outputs(core);
    });
    core.set_presence(Presence::Gone);
}

/// Destructors may add more work, so this goes round until there is none.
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

/// One by one, since a second panic while the first unwinds would abort the process.
fn drop_each<T>(core: &Core, values: Vec<T>) -> bool {
    let any = !values.is_empty();
    for value in values {
        core.isolate(Location::caller(), || drop(value));
    }
    any
}
