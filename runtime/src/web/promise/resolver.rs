//! Settling a promise.

use std::fmt::{self, Debug};
use std::rc::Rc;

use super::handle::Promise;
use super::reaction::never;
use super::state::State;
use crate::core::context;
use crate::sched::{MicrotaskKind, checkpoint};

/// What a promise is settled with. A `Result`, a [`Promise`] and `()` all convert to it, so it is
/// needed by name only where a callback returns one or another.
#[derive(Debug)]
#[non_exhaustive]
pub enum Resolution<T: 'static, E: 'static> {
    /// Fulfil it with this value.
    Fulfill(T),
    /// Reject it for this reason.
    Reject(E),
    /// Follow this other promise, which as in JavaScript takes two more microtasks.
    Adopt(Promise<T, E>),
}

impl<T, E> From<Result<T, E>> for Resolution<T, E> {
    #[inline]
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(Resolution::Reject, Resolution::Fulfill)
    }
}

impl<T, E> From<Promise<T, E>> for Resolution<T, E> {
    fn from(promise: Promise<T, E>) -> Self {
        Resolution::Adopt(promise)
    }
}

impl<E> From<()> for Resolution<(), E> {
    fn from((): ()) -> Self {
        Resolution::Fulfill(())
    }
}

/// Settles one promise. Only the first use of it, or of any clone, counts.
///
/// If every resolver is dropped unused, the promise stays pending.
pub struct Resolver<T: 'static, E: 'static> {
    pub(super) state: Rc<State<T, E>>,
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Resolver<T, E> {
    /// Fulfils the promise.
    pub fn resolve(&self, value: T) {
        self.settle(Ok(value));
    }

    /// Rejects the promise.
    pub fn reject(&self, reason: E) {
        self.settle(Err(reason));
    }

    /// Settles the promise with a `Result`, or has it follow another promise.
    ///
    /// # Panics
    ///
    /// If it is to follow itself, or to follow another outside a loop.
    #[inline]
    #[track_caller]
    pub fn settle(&self, resolution: impl Into<Resolution<T, E>>) {
        let resolution = resolution.into();
        if self.state.is_resolved.get() {
            return;
        }
        let outcome = match resolution {
            Resolution::Fulfill(value) => Ok(value),
            Resolution::Reject(reason) => Err(reason),
            Resolution::Adopt(source) => return self.adopt(source),
        };
        self.state.is_resolved.set(true);
        self.state.settle(outcome);
    }

    /// Rejects with a reason that has been reported already, so that the promise needs no handler.
    pub(crate) fn reject_reported(&self, reason: E) {
        self.state.observe(|_| {});
        self.reject(reason);
    }

    pub(crate) fn is_used(&self) -> bool {
        self.state.is_resolved.get()
    }

    #[track_caller]
    fn adopt(&self, source: Promise<T, E>) {
        let target = self.state.clone();
        assert!(
            !Rc::ptr_eq(&target, &source.state),
            "frameloop: a promise was resolved with itself, and would never settle"
        );
        context::with("Resolver::settle", |core| {
            let location = target.location;
            target.is_resolved.set(true);
            checkpoint::queue(core, MicrotaskKind::Ordinary, location, move |core| {
                source.state.react(core, location, target, never, |target, outcome| {
                    target.settle(outcome.clone());
                });
            });
        });
    }
}

impl<T, E> Clone for Resolver<T, E> {
    fn clone(&self) -> Self {
        Resolver { state: self.state.clone() }
    }
}

impl<T, E> Debug for Resolver<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resolver").field("used", &self.state.is_resolved.get()).finish()
    }
}
