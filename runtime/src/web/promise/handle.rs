//! The `Promise` type. Its methods are in the other files of this folder.

use std::fmt::{self, Debug};
use std::rc::Rc;

use super::state::State;
use crate::sched::resume::Resumption;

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
    pub(super) state: Rc<State<T, E>>,
    /// Set while this clone is being awaited.
    pub(super) awaiting: Option<Rc<Resumption<()>>>,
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
