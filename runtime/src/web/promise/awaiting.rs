//! Awaiting a promise.

use std::fmt::Debug;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::async_function;
use super::handle::Promise;
use crate::core::{Core, context};
use crate::sched::resume::Resumption;

impl<T: Clone + 'static, E: Clone + Debug + 'static> Future for Promise<T, E> {
    type Output = Result<T, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if this.awaiting.take_if(|resumption| resumption.take().is_some()).is_some() {
            return Poll::Ready(this.state.settled().clone());
        }
        context::with("Promise", |core| this.wait(core, cx.waker()));
        Poll::Pending
    }
}

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// Has the running code resumed one microtask after the promise settles.
    #[inline]
    fn wait(&mut self, core: &Core, waker: &Waker) {
        let (state, task) = (&self.state, core.running().task());
        let resumption = self.awaiting.get_or_insert_with(|| {
            let resumption = core.pool().shared(Resumption::new());
            // Diagnostics should name the task that resumes, not whoever made the promise.
            let location = task.map_or(state.location, |task| core.tasks().location(task));
            state.resume(core, location, resumption.clone());
            resumption
        });
        let is_direct =
            task.is_some() && async_function::note_await(waker, state.outcome().is_none());
        resumption.register(core, (!is_direct).then_some(waker));
    }
}
