//! Awaiting a promise, and async functions that start at once.

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use super::{Promise, Resolution};
use crate::core::ids::TaskId;
use crate::core::resume::Resumption;
use crate::core::table::Role;
use crate::core::{Core, body, context};

thread_local! {
    /// Whether the async function being polled has found a promise pending.
    static AWAITS_PROMISE: Cell<bool> = const { Cell::new(false) };
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Future for Promise<T, E> {
    type Output = Result<T, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Promise { state, awaiting } = self.get_mut();
        let resumed = context::with("Promise", |core| {
            let resumption = awaiting.get_or_insert_with(|| {
                let resumption = core.pool.shared(Resumption::new());
                // Diagnostics should name the task that resumes, not whoever made the promise.
                let location_of = |task: TaskId| core.table.borrow_mut().slot(task.index).location;
                let location = core.running.get().map_or(state.location, location_of);
                state.resume(core, location, resumption.clone());
                resumption
            });
            resumption.poll(core, cx)
        });
        AWAITS_PROMISE.set(AWAITS_PROMISE.get() || resumed.is_pending());
        ready!(resumed);
        *awaiting = None;
        Poll::Ready(state.outcome().expect("a reaction runs only once there is an outcome").clone())
    }
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// Calls an async function as JavaScript does: it runs at once, up to its first wait, and the
    /// promise is settled with what it returns.
    ///
    /// The function inherits the caller's priority and abort signal. While it awaits a promise it
    /// does not keep [`run`](crate::EventLoop::run) going. If that promise never settles, the
    /// function is dropped only with the loop.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[doc(alias = "async")]
    pub fn from_async<F>(function: F) -> Self
    where
        F: Future<Output: Into<Resolution<T, E>>> + 'static,
    {
        let location = Location::caller();
        let (promise, resolver) = Promise::pending_at(location);
        let body = body::future("Promise::from_async", async move {
            let mut function = pin!(function);
            let returned = std::future::poll_fn(|cx| poll_function(function.as_mut(), cx)).await;
            resolver.settle(returned);
        });
        context::with("Promise::from_async", |core| {
            let mut scope = core.scope();
            if scope.queue.is_closed() {
                scope.queue = core.queues.built_in(core.priority()).clone();
            }
            core.poll_now(core.place_task(body, Role::Future, scope.into(), location));
        });
        promise
    }
}

fn poll_function<F: Future>(function: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<F::Output> {
    let outer = AWAITS_PROMISE.replace(false);
    let polled = function.poll(cx);
    if AWAITS_PROMISE.replace(outer) && polled.is_pending() {
        context::with("Promise::from_async", make_dormant);
    }
    polled
}

fn make_dormant(core: &Core) {
    let mut table = core.table.borrow_mut();
    if let Some(task) = core.running.get()
        && table.slot(task.index).role() == Role::Future
        && !table.slot(task.index).is_queued()
    {
        table.set_role(task.index, Role::Dormant);
    }
}
