//! Promises, with JavaScript's exact microtask counts.
//!
//! ```
//! use frameloop::promise::Promise;
//!
//! let answer = frameloop::block_on(async {
//!     let (promise, resolver) = Promise::<u32, String>::pending();
//!     let doubled = promise.then(|n| Ok(n * 2));
//!     resolver.resolve(21);
//!     doubled.await
//! });
//! assert_eq!(answer, Ok(42));
//! ```
//!
//! Unlike a future, a promise is under way without being polled, can be cloned and awaited many
//! times, and resumes whoever awaits it in a microtask rather than a task.
//!
//! A rejection that nothing has handled by the end of a later task is dispatched as an
//! [`UnhandledRejection`] at [`event::global`](crate::event::global), and then goes to the loop's
//! error hook unless a listener prevents that.
//!
//! A panic is not a rejection, since it is not an `E`. It goes to the error hook, and the promise
//! that the callback would have settled stays pending.

mod awaiting;
mod combinators;
mod reaction;
pub(crate) mod rejection;
mod resolver;
mod state;

use std::fmt::{self, Debug};
use std::panic::Location;
use std::rc::Rc;

pub use rejection::{Rejection, RejectionHandled, UnhandledRejection};
pub use resolver::{Resolution, Resolver};
use state::State;

use crate::core::context;
use crate::core::resume::Resumption;

/// A value of `T` or an error of `E`, now or later. Clones share the one outcome.
///
/// Awaiting it gives a `Result<T, E>` one microtask after it settles, even from within `select`,
/// `join` or `FuturesUnordered`. That one poll bypasses the task's priority.
///
/// # Cancel safety
///
/// Awaiting is cancel safe, since the outcome stays in the promise.
///
/// # Panics
///
/// Awaiting a promise, adding a callback to it or combining it panics outside a loop.
pub struct Promise<T: 'static, E: 'static> {
    state: Rc<State<T, E>>,
    /// Set while this clone is being awaited.
    awaiting: Option<Rc<Resumption<()>>>,
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// A promise, and what settles it.
    #[inline]
    #[track_caller]
    #[doc(alias = "withResolvers", alias = "new")]
    pub fn pending() -> (Self, Resolver<T, E>) {
        Self::pending_at(Location::caller())
    }

    #[inline]
    pub(crate) fn pending_at(location: &'static Location<'static>) -> (Self, Resolver<T, E>) {
        let state = State::new(location);
        (Promise { state: state.clone(), awaiting: None }, Resolver { state })
    }

    /// A promise that is fulfilled already.
    #[inline]
    #[track_caller]
    pub fn resolved(value: T) -> Self {
        Promise { state: State::fulfilled(Location::caller(), value), awaiting: None }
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
            let state = State::pooled(core, location);
            let resolver = Resolver { state: state.clone() };
            self.state.react(core, location, resolver, never, |resolver, _, outcome| {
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

/// For a reaction that is never obsolete.
fn never<S>(_: &S) -> bool {
    false
}

impl<T, E> Clone for Promise<T, E> {
    fn clone(&self) -> Self {
        Promise { state: self.state.clone(), awaiting: None }
    }
}

impl<T: Debug, E: Debug> Debug for Promise<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Promise").field("outcome", &self.state.outcome()).finish()
    }
}
