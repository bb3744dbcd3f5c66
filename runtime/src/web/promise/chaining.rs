//! Making promises, and chaining callbacks to them.

use std::fmt::Debug;
use std::panic::Location;

use super::handle::Promise;
use super::reaction::never;
use super::resolver::{Resolution, Resolver};
use super::state::State;
use crate::core::context;

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// A pending promise, and the resolver that settles it.
    #[inline]
    #[track_caller]
    #[doc(alias = "withResolvers", alias = "new")]
    pub fn pending() -> (Self, Resolver<T, E>) {
        Self::pending_at(Location::caller())
    }

    #[inline]
    pub(crate) fn pending_at(location: &'static Location<'static>) -> (Self, Resolver<T, E>) {
        let state = State::new(location, None);
        (Promise { state: state.clone(), awaiting: None }, Resolver { state })
    }

    /// A promise that is fulfilled already.
    #[inline]
    #[track_caller]
    pub fn resolved(value: T) -> Self {
        Promise { state: State::new(Location::caller(), Some(value)), awaiting: None }
    }

    /// A promise that is rejected already.
    #[track_caller]
    pub fn rejected(reason: E) -> Self {
        let (promise, resolver) = Self::pending();
        resolver.reject(reason);
        promise
    }

    /// Calls `f` in a microtask once this is settled either way, and settles the new promise with
    /// what it returns: a `Result`, another promise, or `()`.
    #[inline]
    #[track_caller]
    pub fn then_result<U, F, R>(&self, f: impl FnOnce(Result<T, E>) -> R + 'static) -> Promise<U, F>
    where
        U: Clone + 'static,
        F: Clone + Debug + 'static,
        R: Into<Resolution<U, F>>,
    {
        let location = Location::caller();
        context::with("Promise::then", |core| {
            let state = State::derived(core, location);
            let resolver = Resolver { state: state.clone() };
            self.state.react(core, location, resolver, never, |resolver, outcome| {
                resolver.settle(f(outcome.clone()));
            });
            Promise { state, awaiting: None }
        })
    }

    /// Like [`then_result`](Self::then_result), for a value only. A rejection passes through.
    #[inline]
    #[track_caller]
    pub fn then<U, R>(&self, f: impl FnOnce(T) -> R + 'static) -> Promise<U, E>
    where
        U: Clone + 'static,
        R: Into<Resolution<U, E>>,
    {
        self.then_result(|outcome| outcome.map_or_else(Resolution::Reject, |value| f(value).into()))
    }

    /// Like [`then_result`](Self::then_result), for a rejection only. A value passes through.
    #[track_caller]
    pub fn catch<R: Into<Resolution<T, E>>>(&self, f: impl FnOnce(E) -> R + 'static) -> Self {
        self.then_result(|outcome| {
            outcome.map_or_else(|reason| f(reason).into(), Resolution::Fulfill)
        })
    }

    /// Calls `f` once this is settled either way. The outcome passes through, after any promise
    /// that `f` returns, unless `f` fails.
    #[track_caller]
    pub fn finally<U, R>(&self, f: impl FnOnce() -> R + 'static) -> Self
    where
        U: Clone + 'static,
        R: Into<Resolution<U, E>>,
    {
        self.then_result(|outcome| {
            let cleanup = match f().into() {
                Resolution::Reject(reason) => return Resolution::Reject(reason),
                Resolution::Fulfill(value) => Promise::resolved(value),
                Resolution::Adopt(promise) => promise,
            };
            Resolution::Adopt(cleanup.then(|_| outcome))
        })
    }

    /// Calls `f` at the very moment this is settled, or now if it is, with no microtask between.
    ///
    /// This is for handing the outcome to another promise implementation, such as a script
    /// engine's, without changing the order. It counts as handling a rejection.
    #[track_caller]
    pub fn on_settled(&self, f: impl FnOnce(Result<T, E>) + 'static) {
        self.state.observe(move |outcome| f(outcome.clone()));
    }
}
