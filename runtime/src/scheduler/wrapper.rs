//! Giving a part of a task another priority.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use pin_project_lite::pin_project;

use super::proxy::ProxyTask;
use crate::core::{Core, Location, context};
use crate::remote::OffLoop;
use crate::sched::current;
use crate::sched::priority::Priority;

/// The priority of the running code: its task's, that of the [`with_priority`] that it is in, or
/// the one that it has [inherited](crate::sync) from a waiter.
///
/// # Panics
///
/// Outside both a loop and an offloaded future.
#[inline]
#[track_caller]
pub fn current_priority() -> Priority {
    match context::with_any(|core| core.map(current::priority)) {
        Some(priority) => priority,
        None => OffLoop::expect("current_priority").priority,
    }
}

/// Polls `inner`, a future or a stream, only when a task of `priority` would run.
///
/// Within it, [`current_priority`], [`should_yield`](super::should_yield), locks and groups see
/// `priority`. The task's other branches keep their own, and the code after it goes on in the poll
/// in which it finished. It needs no spawn, so `inner` may borrow, and it is `Send` if `inner` is.
///
/// It raises as well as lowers. In a task of tokio's, that task's other wakes still wait behind
/// tokio's tasks. A stream gives one item after another until it should yield.
///
/// ```
/// use frameloop::Priority;
/// use frameloop::scheduler::{current_priority, with_priority};
///
/// frameloop::block_on(async {
///     let inside = with_priority(Priority::Background, async { current_priority() }).await;
///     assert_eq!((inside, current_priority()), (Priority::Background, Priority::UserVisible));
/// });
/// ```
#[track_caller]
pub fn with_priority<T>(priority: Priority, inner: T) -> WithPriority<T> {
    let location = std::panic::Location::caller();
    WithPriority { inner, gate: Gate { priority, location, proxy: None } }
}

pin_project! {
    /// The future or stream of [`with_priority`]. It is as cancel safe as what it wraps.
    ///
    /// # Panics
    ///
    /// If it is polled outside a loop.
    #[must_use = "futures and streams do nothing unless polled"]
    pub struct WithPriority<T> {
        #[pin]
        inner: T,
        gate: Gate,
    }
}

impl<T> WithPriority<T> {
    /// Makes diagnostics name `location` instead of the call of [`with_priority`]. This is for a
    /// library that wraps work for its user.
    #[doc(hidden)]
    pub fn attributed_to(mut self, location: &'static std::panic::Location<'static>) -> Self {
        self.gate.location = location;
        self
    }
}

struct Gate {
    priority: Priority,
    location: Location,
    /// The proxy exists from the first poll until the end.
    proxy: Option<ProxyTask>,
}

impl Gate {
    /// Calls `poll` if it is the priority's turn. `goes_on` says whether more polls are to come.
    fn poll<R>(
        &mut self,
        cx: &Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
        goes_on: impl Fn(&R) -> bool,
    ) -> Poll<R> {
        context::with("with_priority", |core| {
            let output = ready!(self.proxy(core).poll_in_turn(core, cx, poll, &goes_on));
            if !goes_on(&output) {
                self.proxy = None;
            }
            Poll::Ready(output)
        })
    }

    fn proxy(&mut self, core: &Core) -> &ProxyTask {
        self.proxy.take_if(|proxy| !proxy.adopt(core));
        self.proxy.get_or_insert_with(|| ProxyTask::new(core, self.priority, self.location))
    }
}

impl<F: Future> Future for WithPriority<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.gate.poll(cx, |cx| this.inner.poll(cx), |_| false)
    }
}

impl<S: Stream> Stream for WithPriority<S> {
    type Item = S::Item;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        let this = self.project();
        this.gate.poll(cx, |cx| this.inner.poll_next(cx), Option::is_some)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}

impl<T> fmt::Debug for WithPriority<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WithPriority")
            .field("priority", &self.gate.priority)
            .finish_non_exhaustive()
    }
}
