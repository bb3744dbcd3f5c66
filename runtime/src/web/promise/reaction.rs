//! Reactions to a promise: callbacks, awaiting futures and synchronous observers.

use std::fmt::Debug;
use std::rc::Rc;

use super::state::{Reaction, State};
use crate::core::{Core, Location, context};
use crate::sched::resume::Resumption;
use crate::sched::{Job, MicrotaskKind, Scope, checkpoint, current};
use crate::task::{LoopId, spawn};

impl<T, E: Debug> State<T, E> {
    /// Calls `run` with `target` in a microtask of the current scope, once there is an outcome. If
    /// `target` becomes obsolete before that, the reaction may be dropped.
    #[inline(always)]
    pub fn react<Target: 'static>(
        self: &Rc<Self>,
        core: &Core,
        location: Location,
        target: Target,
        is_obsolete: impl Fn(&Target) -> bool + 'static,
        run: impl FnOnce(Target, &Result<T, E>) + 'static,
    ) {
        let scope = current::scope(core);
        self.add_microtask(core, location, target, is_obsolete, move |target, core, source| {
            if scope.is_paused() && !scope.is_closed() {
                let source = source.clone();
                let run = Some(Box::new(move || run(target, source.settled())) as Box<_>);
                return Postponed { run, scope, location }.post(core);
            }
            checkpoint::run_in(core, scope, || run(target, source.settled()));
        });
    }

    /// Resumes `awaiter` in a microtask once there is an outcome, unless the future has dropped its
    /// reference by then.
    #[inline(always)]
    pub fn resume(self: &Rc<Self>, core: &Core, location: Location, awaiter: Rc<Resumption<()>>) {
        let is_dropped = |awaiter: &Rc<_>| Rc::strong_count(awaiter) == 1;
        self.add_microtask(core, location, awaiter, is_dropped, move |awaiter, core, _| {
            if !is_dropped(&awaiter) {
                awaiter.resume(core, ());
            }
            core.pool().release(awaiter);
        });
    }

    #[track_caller]
    pub fn observe(self: &Rc<Self>, run: impl FnOnce(&Result<T, E>) + 'static) {
        self.add(Box::new(Observer { run, location: std::panic::Location::caller() }));
    }

    #[inline(always)]
    fn add_microtask<Target: 'static>(
        self: &Rc<Self>,
        core: &Core,
        location: Location,
        target: Target,
        is_obsolete: impl Fn(&Target) -> bool + 'static,
        run: impl FnOnce(Target, &Core, &Rc<Self>) + 'static,
    ) {
        let microtask =
            Microtask { source: None, owner: core.id(), location, target, is_obsolete, run };
        self.add(core.pool().boxed(microtask));
    }
}

/// A reaction that waits in a paused queue. If that is closed, the reaction runs in a microtask, as
/// later ones do, so that its promise is settled.
struct Postponed {
    run: Option<Box<dyn FnOnce()>>,
    scope: Scope,
    location: Location,
}

impl Postponed {
    fn post(mut self, core: &Core) {
        spawn::post_in(core, self.scope.clone().into(), self.location, move || {
            if let Some(run) = self.run.take() {
                run();
            }
        });
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        let Some(run) = self.run.take().filter(|_| self.scope.is_closed()) else { return };
        context::try_with(|core| {
            let Some(core) = core else { return };
            let queue =
                || checkpoint::queue(core, MicrotaskKind::Ordinary, self.location, |_| run());
            core.running().within(self.scope.clone(), queue);
        });
    }
}

/// The `is_obsolete` test of a reaction that must always run.
pub fn never<S>(_: &S) -> bool {
    false
}

/// A reaction that becomes its microtask without a second allocation.
struct Microtask<T: 'static, E: 'static, Target, Obsolete, Run> {
    /// The settled promise. It is set only when the job is queued, since before that it would form
    /// a cycle.
    source: Option<Rc<State<T, E>>>,
    owner: LoopId,
    location: Location,
    target: Target,
    is_obsolete: Obsolete,
    run: Run,
}

impl<T, E, Target, Obsolete, Run> Reaction<T, E> for Microtask<T, E, Target, Obsolete, Run>
where
    Self: Job + 'static,
    Obsolete: Fn(&Target) -> bool,
{
    #[inline(always)]
    fn trigger(mut self: Box<Self>, source: &Rc<State<T, E>>) {
        self.source = Some(source.clone());
        let (owner, location) = (self.owner, self.location);
        context::try_with(|core| match core.filter(|core| core.id() == owner) {
            Some(core) => {
                core.microtasks().push(MicrotaskKind::Ordinary, location, self);
                core.signal_if_outside();
            }
            None => queue_from_outside(owner, location, self),
        });
    }

    fn is_obsolete(&self) -> bool {
        (self.is_obsolete)(&self.target)
    }
}

#[cold]
fn queue_from_outside(owner: LoopId, location: Location, job: Box<dyn Job>) {
    if let Some(core) = context::local(owner.tag()).filter(|core| core.id() == owner) {
        core.microtasks().push(MicrotaskKind::Ordinary, location, job);
        core.signal_if_outside();
    }
}

impl<T, E, Target, Obsolete, Run> Job for Microtask<T, E, Target, Obsolete, Run>
where
    Run: FnOnce(Target, &Core, &Rc<State<T, E>>),
{
    fn run(self: Box<Self>) {
        context::current(|core| {
            let Microtask { source, target, run, .. } = core.pool().unbox(self);
            let source = source.expect("a reaction is queued with its promise");
            run(target, core, &source);
            core.pool().release(source);
        });
    }
}

/// A callback that is called synchronously when the promise is settled.
struct Observer<Run> {
    run: Run,
    location: Location,
}

impl<T: 'static, E: 'static, Run: FnOnce(&Result<T, E>)> Reaction<T, E> for Observer<Run> {
    fn trigger(self: Box<Self>, source: &Rc<State<T, E>>) {
        context::isolate_if_inside(self.location, || (self.run)(source.settled()));
    }

    fn is_obsolete(&self) -> bool {
        false
    }
}
