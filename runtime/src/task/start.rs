//! Giving the current loop work.

use std::future::poll_fn;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::task::Poll;

use crate::core::context;
use crate::sched::priority::Priority;
use crate::sched::{MicrotaskKind, checkpoint};
use crate::task::{JoinHandle, NewFuture, spawn, supervision, waker};

/// Runs `future` at the default priority, starting in a later task. It need not be `Send`.
///
/// The priority is never inherited from the caller.
///
/// # Panics
///
/// Outside a loop.
#[inline]
#[track_caller]
pub fn spawn<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    spawn_as("spawn", Priority::default(), future)
}

/// Like [`spawn`], at `priority`. Every wake of the future queues it at that priority.
///
/// # Panics
///
/// Outside a loop.
#[inline]
#[track_caller]
pub fn spawn_at<F: Future + 'static>(priority: Priority, future: F) -> JoinHandle<F::Output> {
    spawn_as("spawn_at", priority, future)
}

#[inline(always)]
#[track_caller]
fn spawn_as<F: Future + 'static>(
    caller: &str,
    priority: Priority,
    future: F,
) -> JoinHandle<F::Output> {
    if supervision::is_active() {
        return spawn_supervised(caller, priority, future);
    }
    spawn_from(Location::caller(), caller, priority, NewFuture::new(caller, future))
}

#[cold]
#[inline(never)]
#[track_caller]
fn spawn_supervised<F: Future + 'static>(
    caller: &str,
    priority: Priority,
    future: F,
) -> JoinHandle<F::Output> {
    // Outside a loop, the panic must name the caller.
    context::with(caller, |_| ());
    let supervisor = supervision::inherit().expect("a supervised task is being polled");
    supervision::spawn(supervisor, priority, Location::caller(), future)
}

#[inline]
#[track_caller]
pub(crate) fn spawn_from<T>(
    location: &'static Location<'static>,
    caller: &str,
    priority: Priority,
    future: NewFuture<T>,
) -> JoinHandle<T> {
    // `future` was made inside a loop, so this finds one.
    let future = ManuallyDrop::new(future);
    context::with(caller, |core| ManuallyDrop::into_inner(future).spawn(core, priority, location))
}

/// Queues `f` as a task. For a delay, a signal or a promise of the result, see
/// [`TaskBuilder`](crate::scheduler::TaskBuilder).
///
/// # Panics
///
/// Outside a loop.
#[inline]
#[track_caller]
pub fn post_task(priority: Priority, f: impl FnOnce() + 'static) {
    let location = Location::caller();
    context::with("post_task", |core| spawn::post(core, priority, location, |_| f()));
}

/// Runs `f` as soon as the current task or callback returns, after the microtasks before it.
///
/// Microtasks that keep queueing microtasks starve everything else, as on the web.
///
/// # Panics
///
/// Outside a loop.
#[inline]
#[track_caller]
#[doc(alias = "queueMicrotask")]
pub fn queue_microtask(f: impl FnOnce() + 'static) {
    let location = Location::caller();
    context::with("queue_microtask", |core| {
        checkpoint::queue(core, MicrotaskKind::Ordinary, location, |_| f())
    });
}

/// Makes [`EventLoop::run`](crate::EventLoop::run) return after the current task and its
/// microtasks. Pending work stays, and `run` may be called again.
///
/// It does not end `block_on`. If no `run` is under way, the next one returns at once.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn quit() {
    context::with("quit", |core| core.request_quit());
}

/// Goes to the back of the current task's priority.
///
/// To let only more urgent work in, see [`yield_to_higher`](crate::scheduler::yield_to_higher).
#[inline]
pub fn yield_now() -> impl Future<Output = ()> + Send + Sync + Unpin {
    let mut has_yielded = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        waker::wake_after_yield(cx.waker());
        Poll::Pending
    })
}
