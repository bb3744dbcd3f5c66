//! What a promise's clones and resolvers share: the outcome, and the reactions that wait for it.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Debug;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::rejection::{self, Handling, Rejected};
use crate::core::callbacks::Isolated;
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Location};
use crate::util::prune::prune_if_full;

pub trait Reaction<T: 'static, E: 'static> {
    /// Called once `source` has its outcome. Any microtask goes to the loop in which the reaction
    /// was added, so a promise can be settled from outside that loop.
    fn trigger(self: Box<Self>, source: &Rc<State<T, E>>);

    /// Whether the reaction can be dropped with no visible effect.
    fn is_obsolete(&self) -> bool;
}

type Reactions<T, E> = Vec<Box<dyn Reaction<T, E>>>;

pub struct State<T: 'static, E: 'static> {
    outcome: OnceCell<Result<T, E>>,
    /// Nearly every promise has one reaction, which then needs no list.
    first_reaction: Cell<Option<Box<dyn Reaction<T, E>>>>,
    more_reactions: Cell<Option<Box<Reactions<T, E>>>>,
    /// Whether a resolver has been used. The outcome may still be to come, from another promise.
    pub is_resolved: Cell<bool>,
    handling: Cell<Handling>,
    pub location: Location,
    /// The loop that is told of a rejection made outside any loop.
    owner: Option<WeakCore>,
}

impl<T, E> State<T, E> {
    /// A pending state, or with a `value` a fulfilled one.
    #[inline(always)]
    pub fn new(location: Location, value: Option<T>) -> Rc<Self> {
        let outcome = value.map_or_else(OnceCell::new, |value| Ok(value).into());
        context::try_with(|core| match core {
            Some(core) => {
                let owner = outcome.get().is_none().then(|| WeakCore::of(core));
                core.pool().shared(State::with(location, owner, outcome))
            }
            None => Rc::new(State::with(location, None, outcome)),
        })
    }

    /// A state that only a reaction settles, and so only inside the loop.
    #[inline(always)]
    pub fn derived(core: &Core, location: Location) -> Rc<Self> {
        core.pool().shared(State::with(location, None, OnceCell::new()))
    }

    #[inline]
    fn with(location: Location, owner: Option<WeakCore>, outcome: OnceCell<Result<T, E>>) -> Self {
        State {
            is_resolved: Cell::new(outcome.get().is_some()),
            outcome,
            first_reaction: Cell::new(None),
            more_reactions: Cell::default(),
            handling: Cell::new(Handling::Unhandled),
            location,
            owner,
        }
    }

    #[inline]
    pub fn outcome(&self) -> Option<&Result<T, E>> {
        self.outcome.get()
    }

    #[inline]
    pub fn settled(&self) -> &Result<T, E> {
        self.outcome().expect("a reaction runs only once there is an outcome")
    }
}

impl<T, E: Debug> State<T, E> {
    #[inline]
    pub fn mark_handled(self: &Rc<Self>) {
        if self.handling.replace(Handling::Handled) == Handling::Reported {
            rejection::handled_late(self.clone());
        }
    }

    #[inline(always)]
    pub fn add(self: &Rc<Self>, reaction: Box<dyn Reaction<T, E>>) {
        self.mark_handled();
        if self.outcome().is_some() {
            return reaction.trigger(self);
        }
        if let Some(first) = self.first_reaction.replace(Some(reaction)) {
            self.add_another(self.first_reaction.replace(Some(first)));
        }
    }

    /// Adds a further reaction. Obsolete ones are pruned, or a promise that stays pending would
    /// keep one for every race that it lost.
    #[inline(never)]
    fn add_another(&self, reaction: Option<Box<dyn Reaction<T, E>>>) {
        let mut reactions = self.more_reactions.take().unwrap_or_default();
        let obsolete = prune_if_full(&mut reactions, |reaction| reaction.is_obsolete());
        reactions.extend(reaction);
        self.more_reactions.set(Some(reactions));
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
        first.trigger(self);
        if let Some(more) = more {
            for reaction in *more {
                reaction.trigger(self);
            }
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

    fn owner(&self) -> Option<&WeakCore> {
        self.owner.as_ref()
    }
}

impl<T, E> Drop for State<T, E> {
    #[inline]
    fn drop(&mut self) {
        if self.first_reaction.get_mut().is_some() {
            self.drop_reactions();
        }
    }
}

impl<T, E> State<T, E> {
    #[cold]
    fn drop_reactions(&self) {
        let more = self.more_reactions.take().into_iter().flat_map(|more| *more);
        let reactions = self.first_reaction.take().into_iter().chain(more);
        let isolated = reactions.map(|reaction| Isolated::new(self.location, reaction));
        drop_without_recursion(Box::new(isolated.collect::<Vec<_>>()));
    }
}

/// Drops reactions iteratively. Each owns the next promise of a chain, so a recursive drop of a
/// long chain would overflow the stack. The outermost call drops them all.
fn drop_without_recursion(reactions: Box<dyn Any>) {
    type Backlog = Option<Vec<Box<dyn Any>>>;

    thread_local! {
        // The backlog is `None` between drops. It has no destructor, so it outlasts other
        // thread-locals.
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
