//! `all`, `all_settled`, `any` and `race`.

use std::cell::RefCell;
use std::fmt::Debug;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::Location;
use std::rc::Rc;

use super::{Promise, Resolver};
use crate::core::context;

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// Every value, in order, or the first rejection.
    #[track_caller]
    pub fn all(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<T>, E> {
        let classify = |outcome: Result<T, E>| outcome.map_or_else(|e| Break(Err(e)), Continue);
        combine("Promise::all", promises, classify, |values| Some(Ok(values)))
    }

    /// Every outcome, in order. It is never rejected.
    #[track_caller]
    #[doc(alias = "allSettled")]
    pub fn all_settled(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<Result<T, E>>, E> {
        combine("Promise::all_settled", promises, Continue, |outcomes| Some(Ok(outcomes)))
    }

    /// The first value, or every reason, in order.
    #[track_caller]
    pub fn any(promises: impl IntoIterator<Item = Self>) -> Promise<T, Vec<E>> {
        let classify =
            |outcome: Result<T, E>| outcome.map_or_else(Continue, |value| Break(Ok(value)));
        combine("Promise::any", promises, classify, |reasons| Some(Err(reasons)))
    }

    /// The first outcome. With no promises it stays pending. The losers do not keep it in memory.
    #[track_caller]
    pub fn race(promises: impl IntoIterator<Item = Self>) -> Self {
        combine("Promise::race", promises, Break, |_: Vec<()>| None)
    }
}

/// The state of a combined promise that has not been settled yet.
struct Tally<Item, U: 'static, F: 'static> {
    resolver: Resolver<U, F>,
    items: Vec<Option<Item>>,
    missing: usize,
}

/// `classify` says of each outcome whether it decides the whole or is an item to collect. If none
/// decides, `conclude` makes the result from all the items.
#[track_caller]
fn combine<T, E, Item, U, F>(
    caller: &str,
    promises: impl IntoIterator<Item = Promise<T, E>>,
    classify: impl Fn(Result<T, E>) -> ControlFlow<Result<U, F>, Item> + Copy + 'static,
    conclude: fn(Vec<Item>) -> Option<Result<U, F>>,
) -> Promise<U, F>
where
    T: Clone + 'static,
    E: Clone + Debug + 'static,
    Item: 'static,
    U: Clone + 'static,
    F: Clone + Debug + 'static,
{
    let location = Location::caller();
    let promises: Vec<_> = promises.into_iter().collect();
    let (combined, resolver) = Promise::pending_at(location);
    if promises.is_empty() {
        if let Some(result) = conclude(Vec::new()) {
            resolver.settle(result);
        }
        return combined;
    }
    let items = promises.iter().map(|_| None).collect();
    // The tally is taken when the result is known, so that promises which are still pending do not
    // keep the result in memory.
    let tally = Rc::new(RefCell::new(Some(Tally { resolver, items, missing: promises.len() })));
    let is_decided = |tally: &Rc<RefCell<Option<_>>>| tally.borrow().is_none();

    context::with(caller, |core| {
        for (index, promise) in promises.iter().enumerate() {
            let shared = tally.clone();
            promise.state.react(core, location, shared, is_decided, move |shared, outcome| {
                let Some(mut tally) = shared.take() else { return };
                let result = match classify(outcome.clone()) {
                    Break(result) => Some(result),
                    Continue(item) => {
                        tally.items[index] = Some(item);
                        tally.missing -= 1;
                        if tally.missing > 0 {
                            shared.replace(Some(tally));
                            return;
                        }
                        conclude(tally.items.into_iter().flatten().collect())
                    }
                };
                if let Some(result) = result {
                    tally.resolver.settle(result);
                }
            });
        }
    });
    combined
}
