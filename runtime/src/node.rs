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
//! In the default profile, which has no phases, these callbacks are ordinary tasks, and ticks still
//! go before microtasks.

use std::panic::Location;
use std::rc::Rc;

use crate::core::locals::Local;
use crate::core::microtasks::Kind;
use crate::core::queue::Queue;
use crate::core::scope::Scope;
use crate::core::ticket::Ticket;
use crate::core::{Core, context};
use crate::ground::priority::Priority;
use crate::time::TimerHandle;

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
    context::with("next_tick", |core| core.queue_job(Kind::Tick, location, |_| f()));
}

/// Runs `f` in the next check phase, just after I/O.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "setImmediate")]
pub fn set_immediate(f: impl FnOnce() + 'static) -> TimerHandle {
    TimerHandle(queue_in("set_immediate", |phases| &phases.check, f))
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
    let queue: fn(&Phases) -> &Rc<Queue> = match phase {
        Phase::Pending => |phases| &phases.pending,
        Phase::Prepare => |phases| &phases.prepare,
        Phase::Close => |phases| &phases.close,
    };
    queue_in("node::post_task", queue, f);
}

pub(crate) struct Phases {
    pub pending: Rc<Queue>,
    pub prepare: Rc<Queue>,
    pub check: Rc<Queue>,
    pub close: Rc<Queue>,
}

impl Local for Phases {
    fn new(core: &Core) -> Self {
        let [pending, prepare, check, close] =
            ["pending", "prepare", "check", "close"].map(|name| core.phase_queue(name));
        Phases { pending, prepare, check, close }
    }
}

#[track_caller]
fn queue_in(
    caller: &str,
    queue: fn(&Phases) -> &Rc<Queue>,
    f: impl FnOnce() + 'static,
) -> Rc<Ticket> {
    let location = Location::caller();
    context::with(caller, |core| {
        let scope = Scope { queue: queue(&core.local()).clone(), abort: None };
        // What the callback starts belongs to the poll phase, not to this one.
        let call = |core: &Core| core.within(core.plain_scope(Priority::default()), f);
        let ticket = Ticket::once(core, scope.into(), location, call);
        ticket.schedule_now(core);
        ticket
    })
}
