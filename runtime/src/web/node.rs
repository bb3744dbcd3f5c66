//! Node's ordering: libuv's phases, `next_tick` and `set_immediate`.
//!
//! ```
//! use std::time::Duration;
//!
//! use frameloop::{EventLoop, Profile, node, queue_microtask, time};
//!
//! let event_loop = EventLoop::builder().profile(Profile::Node).build()?;
//! event_loop.enter(|| {
//!     time::set_timeout(Duration::from_millis(50), || println!("4: timer"));
//!     node::set_immediate(|| println!("3: immediate"));
//!     queue_microtask(|| println!("2: microtask"));
//!     node::next_tick(|| println!("1: tick"));
//! });
//! event_loop.run();
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A loop built with [`Profile::Node`](crate::Profile::Node) goes round these phases. Each runs
//! only what was ready when it began, and every callback is followed by all ticks and then all
//! microtasks, until both are used up.
//!
//! | Phase | Runs |
//! |---|---|
//! | timers | [`set_timeout`](crate::time::set_timeout) and [`set_interval`](crate::time::set_interval) |
//! | pending | [`Phase::Pending`] |
//! | idle, prepare | [`Phase::Prepare`], and a due frame |
//! | poll | every other task, by priority; with none, idle work or the wait for I/O |
//! | check | [`set_immediate`] |
//! | close | [`Phase::Close`] |
//!
//! As in Node, due timers of one delay run together, a [message port](crate::message)'s handler gets
//! up to 1,000 messages in a row, and `run` ends only after a timers phase. After a callback that
//! throws and is caught, Node runs ticks later than this does.
//!
//! In the default profile, which has no phases, these callbacks are ordinary tasks, and ticks still
//! go before microtasks.

use std::panic::Location;
use std::rc::Rc;

use crate::core::callbacks::CallbackHandle;
use crate::core::{Core, context};
use crate::sched::{MicrotaskKind, Scope, checkpoint};
use crate::task::CallbackTask;
use crate::web::Web;
use crate::web::profile::PhaseQueue;

/// Runs `f` as soon as the current callback returns, before any microtask.
///
/// A tick that is queued by a microtask waits until the microtask queue is empty.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "nextTick")]
pub fn next_tick(f: impl FnOnce() + 'static) {
    let location = Location::caller();
    context::with("next_tick", |core| {
        checkpoint::queue(core, MicrotaskKind::Early, location, |_| f())
    });
}

/// Runs `f` in the next check phase, just after I/O.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "setImmediate")]
pub fn set_immediate(f: impl FnOnce() + 'static) -> CallbackHandle {
    CallbackHandle::of_task(queue_in("set_immediate", PhaseQueue::Check, f))
}

/// The phases that Node keeps for its own use, and that a host of Node's APIs needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// After the timers: where libuv reports what it could not from within a call.
    Pending,
    /// Just before the loop may block: libuv's idle and prepare handles.
    Prepare,
    /// After the immediates: where `'close'` events are emitted.
    Close,
}

/// Runs `f` the next time that `phase` begins.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn post_task(phase: Phase, f: impl FnOnce() + 'static) {
    let queue = match phase {
        Phase::Pending => PhaseQueue::Pending,
        Phase::Prepare => PhaseQueue::Prepare,
        Phase::Close => PhaseQueue::Close,
    };
    queue_in("node::post_task", queue, f);
}

#[track_caller]
fn queue_in(caller: &str, phase: PhaseQueue, f: impl FnOnce() + 'static) -> Rc<CallbackTask> {
    let location = Location::caller();
    context::with(caller, |core| {
        let scope = Web::of(core).scope(phase);
        // What the callback starts belongs to the poll phase, not to this one.
        let call = |core: &Core| core.running().within(Scope::default(), f);
        let task = CallbackTask::once(core, scope.into(), location, call);
        task.schedule_now(core);
        task
    })
}
