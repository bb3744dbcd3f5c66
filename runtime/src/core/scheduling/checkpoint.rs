//! Queueing microtasks, and the checkpoint that runs them.

use super::current;
use super::microtasks::{Job, Microtask, MicrotaskKind};
use crate::core::probe::Span;
use crate::core::{Core, Location, context};

struct Closure<F>(F);

impl<F: FnOnce(&Core)> Job for Closure<F> {
    fn run(self: Box<Self>) {
        context::current(|core| (core.pool().unbox(self).0)(core));
    }
}

/// Queues `f`, to be run in the current scope.
#[inline]
pub fn queue(
    core: &Core,
    kind: MicrotaskKind,
    location: Location,
    f: impl FnOnce(&Core) + 'static,
) {
    let scope = current::scope(core);
    queue_unscoped(core, kind, location, |core| core.running().within(scope, || f(core)));
}

#[inline]
pub(super) fn queue_unscoped(
    core: &Core,
    kind: MicrotaskKind,
    location: Location,
    f: impl FnOnce(&Core) + 'static,
) {
    core.microtasks().push(kind, location, core.pool().boxed(Closure(f)));
}

/// Runs microtasks until none is left. Only for when no user code is on the stack; within another
/// checkpoint it does nothing.
#[inline]
pub fn perform(core: &Core) {
    if core.microtasks().is_pending() {
        drain(core);
    }
}

#[inline(never)]
fn drain(core: &Core) {
    let interrupted = core.running().task();
    core.running().set_task(None);
    let run = |kind, Microtask { job, location }| {
        core.span(Span::Microtask(kind, location), || core.isolate(location, || job.run()));
    };
    let call = |hook| {
        core.isolate(std::panic::Location::caller(), hook);
    };
    core.span(Span::Checkpoint, || core.microtasks().drain(run, call));
    core.running().set_task(interrupted);
}
