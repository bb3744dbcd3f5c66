//! Abort tokens: the state behind an `AbortSignal`, which tasks and listeners share.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::Location;
use super::failure::isolate_if_inside;
use crate::ground::prune::prune_if_full;

/// Why work was aborted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum AbortReason {
    /// A controller aborted, giving no reason.
    #[doc(alias = "AbortError")]
    Aborted,
    /// The delay of [`AbortSignal::timeout`](crate::scheduler::AbortSignal::timeout) passed.
    #[doc(alias = "TimeoutError")]
    TimedOut,
    /// The task's queue was closed, or its loop dropped.
    Closed,
    /// The app's own reason. See [`AbortReason::other`].
    Other(Arc<dyn Error + Send + Sync>),
}

impl AbortReason {
    /// A reason of the app's own: any error, or a string.
    pub fn other(error: impl Into<Box<dyn Error + Send + Sync>>) -> AbortReason {
        AbortReason::Other(error.into().into())
    }
}

impl fmt::Display for AbortReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AbortReason::Aborted => f.write_str("the operation was aborted"),
            AbortReason::TimedOut => f.write_str("the operation timed out"),
            AbortReason::Closed => f.write_str("the task's queue was closed"),
            AbortReason::Other(error) => error.fmt(f),
        }
    }
}

impl Error for AbortReason {}

/// The runtime's own reactions to an abort go before the app's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Algorithm,
    Event,
}

type Callback = (Location, Box<dyn FnOnce(&AbortReason)>);

#[derive(Default)]
struct State {
    reason: OnceCell<AbortReason>,
    callbacks: RefCell<BTreeMap<(Stage, u64), Callback>>,
    last_serial: Cell<u64>,
    /// For a token made by `any`, the tokens it follows. None of those was made by `any`.
    sources: Option<Vec<Weak<State>>>,
    dependents: RefCell<Vec<AbortToken>>,
}

#[derive(Clone, Default)]
pub struct AbortToken(Rc<State>);

impl AbortToken {
    /// A token that is aborted as soon as one of `tokens` is.
    pub fn any(tokens: &[&AbortToken]) -> AbortToken {
        if let Some(reason) = tokens.iter().find_map(|token| token.reason()) {
            let aborted = AbortToken::default();
            aborted.abort(reason.clone());
            return aborted;
        }
        let own_sources = |token: &&AbortToken| {
            token.0.sources.clone().unwrap_or_else(|| vec![Rc::downgrade(&token.0)])
        };
        let sources: Vec<_> = tokens.iter().flat_map(own_sources).collect();
        let token = AbortToken(Rc::new(State { sources: Some(sources), ..State::default() }));
        for source in token.live_sources() {
            let mut dependents = source.dependents.borrow_mut();
            // Or a long-lived token would keep every short-lived one made from it.
            prune_if_full(&mut dependents, |dependent| !dependent.is_observable());
            dependents.push(token.clone());
        }
        token
    }

    fn live_sources(&self) -> impl Iterator<Item = Rc<State>> {
        self.0.sources.iter().flatten().filter_map(Weak::upgrade)
    }

    fn is_observable(&self) -> bool {
        Rc::strong_count(&self.0) > self.live_sources().count() && self.reason().is_none()
            || !self.0.callbacks.borrow().is_empty()
    }

    pub fn reason(&self) -> Option<&AbortReason> {
        self.0.reason.get()
    }

    /// Marks this token and its dependents, and only then runs their callbacks.
    pub fn abort(&self, reason: AbortReason) {
        let mark = |token: &AbortToken| token.0.reason.set(reason.clone()).is_ok();
        if !mark(self) {
            return;
        }
        let mut dependents = self.0.dependents.take();
        dependents.retain(mark);
        for token in std::iter::once(self).chain(&dependents) {
            while let Some((location, callback)) = token.next_callback() {
                isolate_if_inside(location, || callback(&reason));
            }
        }
    }

    fn next_callback(&self) -> Option<Callback> {
        self.0.callbacks.borrow_mut().pop_first().map(|(_, callback)| callback)
    }

    /// The token must not be aborted yet.
    pub fn register(
        &self,
        stage: Stage,
        location: Location,
        f: impl FnOnce(&AbortReason) + 'static,
    ) -> AbortKey {
        let key = (stage, self.0.last_serial.get() + 1);
        self.0.last_serial.set(key.1);
        self.0.callbacks.borrow_mut().insert(key, (location, Box::new(f)));
        AbortKey { token: Rc::downgrade(&self.0), key }
    }

    /// Registers one of the runtime's own reactions, for as long as the result lives.
    pub fn listen(
        &self,
        location: Location,
        f: impl FnOnce(&AbortReason) + 'static,
    ) -> AbortListener {
        AbortListener(self.register(Stage::Algorithm, location, f))
    }
}

/// Names a callback.
#[derive(Clone)]
pub struct AbortKey {
    token: Weak<State>,
    key: (Stage, u64),
}

impl AbortKey {
    pub fn remove(&self) {
        if let Some(token) = self.token.upgrade() {
            let callback = token.callbacks.borrow_mut().remove(&self.key);
            drop(callback);
        }
    }
}

/// Removes its callback when it is dropped.
pub struct AbortListener(AbortKey);

impl Drop for AbortListener {
    fn drop(&mut self) {
        self.0.remove();
    }
}
