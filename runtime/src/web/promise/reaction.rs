//! Reactions to a promise: callbacks, awaiting futures and synchronous observers.

use std::fmt::Debug;
use std::rc::Rc;

use super::state::{Reaction, State};
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Location};
use crate::sched::resume::{self, Resumption};
use crate::sched::{Job, MicrotaskKind, Scope, checkpoint, current};

impl<T, E: Debug> State<T, E> {
    /// Calls `run` with `target` in a microtask once there is an outcome. If `target` becomes
    /// obsolete before that, the reaction may be dropped.
    #[inline]
    pub fn react<Target: 'static>(
        self: &Rc<Self>,
        core: &Core,
        location: Location,
        target: Target,
        is_obsolete: impl Fn(&Target) -> bool + 'static,
        run: impl FnOnce(Target, &Core, &Result<T, E>) + 'static,
    ) {
        let (weak, scope) = (WeakCore::of(core), current::scope(core));
        let callback =
            Callback { source: None, core: weak, scope, location, target, is_obsolete, run };
        self.add(core.pool().boxed(callback));
    }

    /// Resumes `awaiter` in a microtask once there is an outcome.
    #[inline]
    pub fn resume(self: &Rc<Self>, core: &Core, location: Location, awaiter: Rc<Resumption<()>>) {
        if self.outcome().is_none() {
            return self.add(core.pool().boxed(Awaiter {
                resumption: awaiter,
                core: WeakCore::of(core),
                location,
            }));
        }
        self.mark_handled();
        resume::in_microtask(core, location, awaiter);
    }

    #[track_caller]
    pub fn observe(self: &Rc<Self>, run: impl FnOnce(&Result<T, E>) + 'static) {
        self.add(Box::new(Observer { run, location: std::panic::Location::caller() }));
    }
}

/// The `is_obsolete` test of a reaction that must always run.
pub fn never<S>(_: &S) -> bool {
    false
}

/// A callback, which becomes its microtask without a second allocation.
struct Callback<T: 'static, E: 'static, Target, Obsolete, Run> {
    /// The settled promise. It is set only when the job is queued, since before that it would form
    /// a cycle.
    source: Option<Rc<State<T, E>>>,
    core: WeakCore,
    scope: Scope,
    location: Location,
    target: Target,
    is_obsolete: Obsolete,
    run: Run,
}

impl<T, E, Target, Obsolete, Run> Reaction<T, E> for Callback<T, E, Target, Obsolete, Run>
where
    Self: Job + 'static,
    Obsolete: Fn(&Target) -> bool,
{
    fn trigger(mut self: Box<Self>, source: &Rc<State<T, E>>) {
        let Some(core) = self.core.get() else { return };
        self.source = Some(source.clone());
        core.microtasks().push(MicrotaskKind::Ordinary, self.location, self);
        core.signal_if_outside();
    }

    fn is_obsolete(&self) -> bool {
        (self.is_obsolete)(&self.target)
    }
}

impl<T, E, Target, Obsolete, Run> Job for Callback<T, E, Target, Obsolete, Run>
where
    Self: 'static,
    Run: FnOnce(Target, &Core, &Result<T, E>),
{
    fn run(self: Box<Self>) {
        context::current(|core| {
            if self.scope.is_paused() && !self.scope.is_closed() {
                let (placement, location) = (self.scope.clone().into(), self.location);
                return checkpoint::postpone(core, placement, location, || self.run());
            }
            let Callback { source, scope, target, run, .. } = core.pool().unbox(self);
            let Some(source) = source else { return };
            if let Some(outcome) = source.outcome() {
                checkpoint::run_in(core, scope, || run(target, core, outcome));
            }
            core.pool().release(source);
        });
    }
}

/// A future, which is resumed in a microtask.
struct Awaiter {
    resumption: Rc<Resumption<()>>,
    core: WeakCore,
    location: Location,
}

impl<T: 'static, E: 'static> Reaction<T, E> for Awaiter {
    fn trigger(self: Box<Self>, _: &Rc<State<T, E>>) {
        let Some(core) = self.core.get() else { return };
        let Awaiter { resumption, location, .. } = core.pool().unbox(self);
        resume::in_microtask(&core, location, resumption);
        core.signal_if_outside();
    }

    fn is_obsolete(&self) -> bool {
        Rc::strong_count(&self.resumption) == 1
    }
}

/// A callback that is called synchronously when the promise is settled.
struct Observer<Run> {
    run: Run,
    location: Location,
}

impl<T: 'static, E: 'static, Run: FnOnce(&Result<T, E>)> Reaction<T, E> for Observer<Run> {
    fn trigger(self: Box<Self>, source: &Rc<State<T, E>>) {
        if let Some(outcome) = source.outcome() {
            context::isolate_if_inside(self.location, || (self.run)(outcome));
        }
    }

    fn is_obsolete(&self) -> bool {
        false
    }
}
