//! The three things that can wait for a promise's outcome.

use std::rc::Rc;

use super::state::State;
use crate::core::failure::isolate_if_inside;
use crate::core::microtasks::{Job, Kind};
use crate::core::resume::Resumption;
use crate::core::scope::Scope;
use crate::core::{Core, Location, WeakCore};

pub trait Reaction<T: 'static, E: 'static> {
    /// `source` has its outcome. A microtask goes to the loop in which the reaction was added, so
    /// that settling works from outside that too.
    fn trigger(self: Box<Self>, source: &Rc<State<T, E>>);

    /// Whether nobody would notice if it were dropped.
    fn is_obsolete(&self) -> bool;
}

/// A callback, which becomes its microtask without a second allocation.
pub struct Callback<T: 'static, E: 'static, Target, Obsolete, Run> {
    /// Set only when the job is queued, since before that it would make a cycle.
    pub source: Option<Rc<State<T, E>>>,
    pub scope: Scope,
    pub location: Location,
    pub target: Target,
    pub is_obsolete: Obsolete,
    pub run: Run,
}

impl<T, E, Target, Obsolete, Run> Reaction<T, E> for Callback<T, E, Target, Obsolete, Run>
where
    Self: Job + 'static,
    Obsolete: Fn(&Target) -> bool,
{
    fn trigger(mut self: Box<Self>, source: &Rc<State<T, E>>) {
        let Some(core) = self.scope.queue.core.get() else { return };
        self.source = Some(source.clone());
        core.microtasks.push(Kind::Microtask, self.location, self);
        core.signal_if_outside();
    }

    fn is_obsolete(&self) -> bool {
        (self.is_obsolete)(&self.target)
    }
}

impl<T, E, Target, Obsolete, Run> Job for Callback<T, E, Target, Obsolete, Run>
where
    Run: FnOnce(Target, &Core, &Result<T, E>),
{
    fn run(self: Box<Self>, core: &Core) {
        let Callback { source, scope, target, run, .. } = core.pool.unbox(self);
        let Some(source) = source else { return };
        if let Some(outcome) = source.outcome() {
            core.within(scope, || run(target, core, outcome));
        }
        core.pool.release(source);
    }
}

/// A future, which is resumed in a microtask.
pub struct Awaiter {
    pub resumption: Rc<Resumption<()>>,
    pub core: WeakCore,
    pub location: Location,
}

impl<T: 'static, E: 'static> Reaction<T, E> for Awaiter {
    fn trigger(self: Box<Self>, _: &Rc<State<T, E>>) {
        let Some(core) = self.core.get() else { return };
        let Awaiter { resumption, location, .. } = core.pool.unbox(self);
        core.queue_resumption(location, resumption);
        core.signal_if_outside();
    }

    fn is_obsolete(&self) -> bool {
        Rc::strong_count(&self.resumption) == 1
    }
}

/// A callback that is called on the spot.
pub struct Observer<Run> {
    pub run: Run,
    pub location: Location,
}

impl<T: 'static, E: 'static, Run: FnOnce(&Result<T, E>)> Reaction<T, E> for Observer<Run> {
    fn trigger(self: Box<Self>, source: &Rc<State<T, E>>) {
        if let Some(outcome) = source.outcome() {
            isolate_if_inside(self.location, || (self.run)(outcome));
        }
    }

    fn is_obsolete(&self) -> bool {
        false
    }
}
