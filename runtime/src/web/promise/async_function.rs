//! Async functions, which start at once and do not keep the loop alive while they await only
//! promises.
//!
//! To learn what else a function waits for, each poll gets a waker that nothing holds yet. Promises
//! resume the task without it, so any clone that remains belongs to another kind of future.

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::task::{Context, Poll, Wake, Waker};

use super::handle::Promise;
use super::resolver::Resolution;
use crate::core::context;
use crate::sched::{Scope, current};
use crate::task::{Kind, NewFuture, lifecycle, spawn};

impl<T: Clone + 'static, E: Clone + Debug + 'static> Promise<T, E> {
    /// Calls an async function as JavaScript does: it runs at once, up to its first wait, and the
    /// promise is settled with what it returns.
    ///
    /// The function inherits the caller's priority and abort signal. While it waits for promises
    /// alone it does not keep [`run`](crate::EventLoop::run) going, and if they never settle it is
    /// dropped only with the loop. A combinator with wakers of its own, such as `FuturesUnordered`,
    /// hides what is waited for, and so does keep `run` going.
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
        let future = NewFuture::new("Promise::from_async", async move {
            let (mut function, mut relay, mut is_held) = (pin!(function), None, false);
            let poll = |cx: &mut Context<'_>| {
                poll_function(function.as_mut(), &mut relay, &mut is_held, cx)
            };
            resolver.settle(std::future::poll_fn(poll).await);
        });
        context::with("Promise::from_async", |core| {
            let mut scope = current::scope(core);
            if scope.is_closed() {
                scope = Scope { queue: None, priority: Some(scope.priority()), ..scope };
            }
            let body = future.into_body();
            lifecycle::poll_now(core, spawn::add(core, body, Kind::Future, scope.into(), location));
        });
        promise
    }
}

/// Passes wakes on to the function's task.
struct Relay {
    task: Waker,
    was_woken: AtomicBool,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.was_woken.store(true, Ordering::Relaxed);
        self.task.wake_by_ref();
    }
}

/// The poll of an async function that is under way.
#[derive(Clone, Copy)]
struct Polling {
    /// The data pointer of the waker that the poll was given.
    relay: *const (),
    /// Whether it awaits a pending promise. A settled one resumes it before the checkpoint ends.
    awaits_promise: bool,
}

thread_local! {
    static POLLING: Cell<Option<Polling>> = const { Cell::new(None) };
}

fn poll_function<F: Future>(
    function: Pin<&mut F>,
    spare: &mut Option<(Arc<Relay>, Waker)>,
    is_held: &mut bool,
    cx: &Context<'_>,
) -> Poll<F::Output> {
    struct Restore(Option<Polling>);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            POLLING.set(self.0);
        }
    }

    let (relay, waker) = spare.get_or_insert_with(|| {
        let relay = Arc::new(Relay { task: cx.waker().clone(), was_woken: AtomicBool::new(false) });
        (relay.clone(), relay.into())
    });
    set_keep_alive(is_held, true);
    let _outer =
        Restore(POLLING.replace(Some(Polling { relay: waker.data(), awaits_promise: false })));
    let polled = function.poll(&mut Context::from_waker(waker));
    // `spare` holds two references, so any further one is another future's waker.
    if Arc::strong_count(relay) > 2 {
        *spare = None;
        return polled;
    }
    // The fence makes visible a wake by a thread that has since dropped its waker.
    fence(Ordering::Acquire);
    if relay.was_woken.load(Ordering::Relaxed) {
        relay.was_woken.store(false, Ordering::Relaxed);
    } else if POLLING.get().is_some_and(|polling| polling.awaits_promise) {
        set_keep_alive(is_held, false);
    }
    polled
}

#[inline(always)]
fn set_keep_alive(is_held: &mut bool, keeps_alive: bool) {
    if std::mem::replace(is_held, keeps_alive) == keeps_alive {
        return;
    }
    context::current(|core| {
        if let Some(task) = core.running().task() {
            core.tasks().set_keep_alive(task, keeps_alive);
        }
    });
}

/// Whether `waker` is that of the async function which is being polled. A promise must not keep that
/// one, and resumes the task without it.
#[inline]
pub(super) fn note_await(waker: &Waker, is_pending: bool) -> bool {
    let Some(polling) = POLLING.get().filter(|polling| polling.relay == waker.data()) else {
        return false;
    };
    if is_pending {
        POLLING.set(Some(Polling { awaits_promise: true, ..polling }));
    }
    true
}
