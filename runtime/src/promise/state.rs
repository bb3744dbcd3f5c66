//! What a promise's clones and resolvers share: the outcome, and the reactions that wait for it.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Debug;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::rejection::{self, Handling, Rejected};
use crate::core::failure::isolate_if_inside;
use crate::core::microtasks::{Job, Kind, Microtask};
use crate::core::scope::Scope;
use crate::core::{Core, Location};
use crate::ground::prune::prune_if_full;

pub struct State<T: 'static, E: 'static> {
    outcome: OnceCell<Result<T, E>>,
    reactions: Cell<Reactions<T, E>>,
    /// Whether a resolver has been used. The outcome may still be to come, from another promise.
    pub is_resolved: Cell<bool>,
    handling: Cell<Handling>,
    pub location: Location,
}

type Observer<T, E> = Box<dyn FnOnce(&Result<T, E>)>;

enum Reaction<T: 'static, E: 'static> {
    Microtask(Box<dyn Handler<T, E>>, Scope, Location),
    Immediate(Observer<T, E>, Location),
}

/// Nearly every promise has one reaction, which then needs no list.
struct Reactions<T: 'static, E: 'static> {
    first: Option<Reaction<T, E>>,
    rest: Vec<Reaction<T, E>>,
}

impl<T, E> Default for Reactions<T, E> {
    fn default() -> Self {
        Reactions { first: None, rest: Vec::new() }
    }
}

/// A reaction's callback, which becomes its microtask without a second allocation.
trait Handler<T: 'static, E: 'static> {
    fn into_job(self: Box<Self>, source: Rc<State<T, E>>) -> Box<dyn Job>;
    fn is_obsolete(&self) -> bool;
}

struct Callback<T: 'static, E: 'static, Target, Obsolete, Run> {
    /// Set only when the job is queued, since before that it would make a cycle.
    source: Option<Rc<State<T, E>>>,
    target: Target,
    is_obsolete: Obsolete,
    run: Run,
}

impl<T, E, Target, Obsolete, Run> Handler<T, E> for Callback<T, E, Target, Obsolete, Run>
where
    Self: Job + 'static,
    Obsolete: Fn(&Target) -> bool,
{
    fn into_job(mut self: Box<Self>, source: Rc<State<T, E>>) -> Box<dyn Job> {
        self.source = Some(source);
        self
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
        let Callback { source, target, run, .. } = *self;
        if let Some(outcome) = source.as_ref().and_then(|source| source.outcome()) {
            run(target, core, outcome);
        }
    }
}

impl<T, E> State<T, E> {
    #[inline]
    pub fn new(location: Location) -> Rc<Self> {
        Rc::new(State {
            outcome: OnceCell::new(),
            reactions: Cell::default(),
            is_resolved: Cell::new(false),
            handling: Cell::new(Handling::Unhandled),
            location,
        })
    }

    #[inline]
    pub fn outcome(&self) -> Option<&Result<T, E>> {
        self.outcome.get()
    }
}

impl<T, E: Debug> State<T, E> {
    /// Has `run` called with `target` in a microtask once there is an outcome. If `target` becomes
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
        let handler = Box::new(Callback { source: None, target, is_obsolete, run });
        self.add(Reaction::Microtask(handler, core.scope(), location));
    }

    #[track_caller]
    pub fn observe(self: &Rc<Self>, f: impl FnOnce(&Result<T, E>) + 'static) {
        self.add(Reaction::Immediate(Box::new(f), std::panic::Location::caller()));
    }

    #[inline]
    fn add(self: &Rc<Self>, reaction: Reaction<T, E>) {
        if self.handling.replace(Handling::Handled) == Handling::Reported {
            rejection::handled_late(self.clone());
        }
        if let Some(outcome) = self.outcome() {
            return self.trigger(reaction, outcome);
        }
        let mut reactions = self.reactions.take();
        let obsolete = reactions.push(reaction);
        self.reactions.set(reactions);
        drop(obsolete);
    }

    #[inline]
    pub fn settle(self: &Rc<Self>, outcome: Result<T, E>) {
        let outcome = self.outcome.get_or_init(|| outcome);
        if outcome.is_err() && self.handling.get() == Handling::Unhandled {
            rejection::track(self.clone());
        }
        let Reactions { first, rest } = self.reactions.take();
        if let Some(first) = first {
            self.trigger(first, outcome);
            rest.into_iter().for_each(|reaction| self.trigger(reaction, outcome));
        }
    }

    #[inline]
    fn trigger(self: &Rc<Self>, reaction: Reaction<T, E>, outcome: &Result<T, E>) {
        match reaction {
            Reaction::Immediate(observer, location) => {
                isolate_if_inside(location, || observer(outcome))
            }
            Reaction::Microtask(handler, scope, location) => {
                // The loop in which the reaction was added, so settling works from outside it too.
                let Some(core) = scope.queue.core.get() else { return };
                let job = handler.into_job(self.clone());
                core.microtasks.push(Kind::Microtask, Microtask { job, scope, location });
                core.signal_if_outside();
            }
        }
    }
}

impl<T, E> Reactions<T, E> {
    /// Returns the obsolete reactions that it made room by removing. Without that, a promise that
    /// stays pending would remember every race that it lost.
    #[inline]
    fn push(&mut self, reaction: Reaction<T, E>) -> Vec<Reaction<T, E>> {
        if self.first.is_none() {
            self.first = Some(reaction);
            return Vec::new();
        }
        let obsolete = prune_if_full(
            &mut self.rest,
            |reaction| matches!(reaction, Reaction::Microtask(handler, ..) if handler.is_obsolete()),
        );
        self.rest.push(reaction);
        obsolete
    }
}

impl<T, E: Debug> Rejected for State<T, E> {
    fn reason(&self) -> (&dyn Any, &dyn Debug) {
        match self.outcome() {
            Some(Err(reason)) => (reason, reason),
            _ => unreachable!("only rejected promises are tracked"),
        }
    }

    fn handling(&self) -> &Cell<Handling> {
        &self.handling
    }

    fn location(&self) -> Location {
        self.location
    }
}

impl<T, E> Drop for State<T, E> {
    #[inline]
    fn drop(&mut self) {
        if self.reactions.get_mut().first.is_some() {
            drop_without_recursion(Box::new(self.reactions.take()));
        }
    }
}

/// Reactions own the next promises of a chain, whose reactions own the next. The outermost drop
/// takes them all in turn, so that a chain of any length needs little stack.
fn drop_without_recursion(reactions: Box<dyn Any>) {
    type Backlog = Option<Vec<Box<dyn Any>>>;

    thread_local! {
        // It is `None` between drops, and without a destructor it outlasts other thread-locals.
        static BACKLOG: ManuallyDrop<RefCell<Backlog>> = const { ManuallyDrop::new(RefCell::new(None)) };
    }

    struct Outermost;

    impl Drop for Outermost {
        fn drop(&mut self) {
            let pop = || BACKLOG.with(|backlog| backlog.borrow_mut().as_mut()?.pop());
            while let Some(reactions) = pop() {
                // If a destructor panics, this finishes the job while unwinding.
                let rest = Outermost;
                drop(reactions);
                std::mem::forget(rest);
            }
            BACKLOG.with(|backlog| backlog.take());
        }
    }

    let _outermost = BACKLOG.with(|backlog| {
        let mut backlog = backlog.borrow_mut();
        let outermost = backlog.is_none().then(|| Outermost);
        backlog.get_or_insert_default().push(reactions);
        outermost
    });
}
