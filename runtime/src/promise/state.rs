//! What a promise's clones and resolvers share: the outcome, and the reactions that wait for it.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Debug;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::rejection::{self, Handling, Rejected};
use crate::core::failure::isolate_if_inside;
use crate::core::microtasks::{Job, Kind, Microtask, Work};
use crate::core::resume::Resumption;
use crate::core::scope::Scope;
use crate::core::{Core, Location, WeakCore};
use crate::ground::prune::prune_if_full;

pub struct State<T: 'static, E: 'static> {
    outcome: OnceCell<Result<T, E>>,
    /// Nearly every promise has one reaction, which then needs no list.
    first_reaction: Cell<Option<Reaction<T, E>>>,
    more_reactions: Cell<Vec<Reaction<T, E>>>,
    /// Whether a resolver has been used. The outcome may still be to come, from another promise.
    pub is_resolved: Cell<bool>,
    handling: Cell<Handling>,
    pub location: Location,
}

type Observer<T, E> = Box<dyn FnOnce(&Result<T, E>)>;

enum Reaction<T: 'static, E: 'static> {
    Microtask(Box<dyn Handler<T, E>>, Scope, Location),
    Resume(Rc<Resumption<()>>, WeakCore, Location),
    Immediate(Observer<T, E>, Location),
}

impl<T, E> Reaction<T, E> {
    fn is_obsolete(&self) -> bool {
        match self {
            Reaction::Microtask(handler, ..) => handler.is_obsolete(),
            Reaction::Resume(awaiter, ..) => Rc::strong_count(awaiter) == 1,
            Reaction::Immediate(..) => false,
        }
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
        let Callback { source, target, run, .. } = core.pool.unbox(self);
        if let Some(outcome) = source.as_ref().and_then(|source| source.outcome()) {
            run(target, core, outcome);
        }
    }
}

impl<T, E> State<T, E> {
    #[inline]
    pub fn new(location: Location) -> Rc<Self> {
        State::with(location, OnceCell::new())
    }

    #[inline]
    pub fn fulfilled(location: Location, value: T) -> Rc<Self> {
        State::with(location, OnceCell::from(Ok(value)))
    }

    #[inline]
    fn with(location: Location, outcome: OnceCell<Result<T, E>>) -> Rc<Self> {
        Rc::new(State {
            is_resolved: Cell::new(outcome.get().is_some()),
            outcome,
            first_reaction: Cell::new(None),
            more_reactions: Cell::default(),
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
        let source = self.outcome().map(|_| self.clone());
        let is_settled = source.is_some();
        let callback = core.pool.boxed(Callback { source, target, is_obsolete, run });
        self.mark_handled();
        if is_settled {
            let work = Work::Job(callback, core.scope());
            return core.microtasks.push(Kind::Microtask, Microtask { work, location });
        }
        self.add(Reaction::Microtask(callback, core.scope(), location));
    }

    /// Has `awaiter` resumed in a microtask once there is an outcome.
    #[inline]
    pub fn resume(self: &Rc<Self>, core: &Core, location: Location, awaiter: Rc<Resumption<()>>) {
        self.mark_handled();
        if self.outcome().is_some() {
            return core
                .microtasks
                .push(Kind::Microtask, Microtask { work: Work::Resume(awaiter), location });
        }
        self.add(Reaction::Resume(awaiter, core.this.clone(), location));
    }

    #[track_caller]
    pub fn observe(self: &Rc<Self>, f: impl FnOnce(&Result<T, E>) + 'static) {
        let location = std::panic::Location::caller();
        self.mark_handled();
        match self.outcome() {
            Some(outcome) => isolate_if_inside(location, || f(outcome)),
            None => self.add(Reaction::Immediate(Box::new(f), location)),
        }
    }

    #[inline]
    fn mark_handled(self: &Rc<Self>) {
        if self.handling.replace(Handling::Handled) == Handling::Reported {
            rejection::handled_late(self.clone());
        }
    }

    #[inline]
    fn add(&self, reaction: Reaction<T, E>) {
        if let Some(first) = self.first_reaction.replace(Some(reaction)) {
            self.add_another(self.first_reaction.replace(Some(first)));
        }
    }

    /// Obsolete ones make room, or a promise that stays pending would remember every race it lost.
    #[inline(never)]
    fn add_another(&self, reaction: Option<Reaction<T, E>>) {
        let mut reactions = self.more_reactions.take();
        let obsolete = prune_if_full(&mut reactions, Reaction::is_obsolete);
        reactions.extend(reaction);
        self.more_reactions.set(reactions);
        drop(obsolete);
    }

    #[inline]
    pub fn settle(self: &Rc<Self>, outcome: Result<T, E>) {
        let outcome = self.outcome.get_or_init(|| outcome);
        if outcome.is_err() && self.handling.get() == Handling::Unhandled {
            rejection::track(self.clone());
        }
        let Some(first) = self.first_reaction.take() else { return };
        let more = self.more_reactions.take();
        self.trigger(first, outcome);
        if !more.is_empty() {
            more.into_iter().for_each(|reaction| self.trigger(reaction, outcome));
        }
    }

    /// The microtask goes to the loop in which the reaction was added, so that settling works from
    /// outside that too.
    fn trigger(self: &Rc<Self>, reaction: Reaction<T, E>, outcome: &Result<T, E>) {
        let (core, work, location) = match reaction {
            Reaction::Immediate(observer, location) => {
                return isolate_if_inside(location, || observer(outcome));
            }
            Reaction::Resume(awaiter, core, location) => {
                (core.get(), Work::Resume(awaiter), location)
            }
            Reaction::Microtask(handler, scope, location) => {
                (scope.queue.core.get(), Work::Job(handler.into_job(self.clone()), scope), location)
            }
        };
        if let Some(core) = core {
            core.microtasks.push(Kind::Microtask, Microtask { work, location });
            core.signal_if_outside();
        }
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
        if self.first_reaction.get_mut().is_some() {
            drop_without_recursion(Box::new((
                self.first_reaction.take(),
                self.more_reactions.take(),
            )));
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
