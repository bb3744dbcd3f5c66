//! Awaiting a promise.

use std::fmt::Debug;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::async_function;
use super::handle::Promise;
use crate::core::context;
use crate::sched::resume::Resumption;

impl<T: Clone + 'static, E: Clone + Debug + 'static> Future for Promise<T, E> {
    type Output = Result<T, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Promise { state, awaiting } = self.get_mut();
        let resumed = context::with("Promise", |core| {
            let resumption = awaiting.get_or_insert_with(|| {
                let resumption = core.pool().shared(Resumption::new());
                // Diagnostics should name the task that resumes, not whoever made the promise.
                let location_of = |task| core.tasks().location(task);
                let location = core.running().task().map_or(state.location, location_of);
                state.resume(core, location, resumption.clone());
                resumption
            });
            let is_direct = core.running().task().is_some()
                && async_function::note_await(cx.waker(), state.outcome().is_none());
            resumption.poll(core, (!is_direct).then(|| cx.waker()))
        });
        ready!(resumed);
        *awaiting = None;
        Poll::Ready(state.settled().clone())
    }
}
