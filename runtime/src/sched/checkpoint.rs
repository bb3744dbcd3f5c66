//! Queueing microtasks, and the checkpoint that runs them.

use super::microtasks::{Job, Microtask, MicrotaskKind};
use super::scope::Scope;
use super::{current, queue_control};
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
    core.microtasks().push(kind, location, job(core, |core| run_in(core, scope, || f(core))));
}

/// Runs a microtask in the scope in which it was registered, and charges its time to that scope's
/// queue.
#[inline(always)]
pub fn run_in(core: &Core, scope: Scope, f: impl FnOnce()) {
    queue_control::charged(core, scope.queue.clone().as_ref(), || core.running().within(scope, f));
}

#[inline]
pub(super) fn job(core: &Core, f: impl FnOnce(&Core) + 'static) -> Box<dyn Job> {
    core.pool().boxed(Closure(f))
}

/// Runs microtasks until none is left. Call this only with no user code on the stack. Within
/// another checkpoint it does nothing.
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
        core.span(Span::microtask(kind, location), || core.isolate(location, || job.run()));
    };
    let call = |hook| {
        core.isolate(std::panic::Location::caller(), hook);
    };
    core.span(Span::CHECKPOINT, || core.microtasks().drain(run, call));
    core.running().set_task(interrupted);
}
