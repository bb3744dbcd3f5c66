//! A task that waits its turn on behalf of a part of another, and then has that part polled.
//!
//! The part is polled with the stand-in's waker and as if it were the stand-in. So its wakes queue
//! the stand-in, and timers, promises, locks and groups need to know nothing of wrappers.

use std::future::poll_fn;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::core::scheduling::{QueueRef, Scope, current, shifts, slice};
use crate::core::tasks::{
    Kind, LoopId, Placement, TaskId, Tie, body, lifecycle, spawn, wake, waker,
};
use crate::core::threads::send;
use crate::core::{Core, Location, context};
use crate::ground::priority::Priority;
use crate::ground::selector::Precedence;

#[derive(Default)]
struct Shared {
    /// The stand-in's turn has come, and the part has not been polled since.
    has_turn: bool,
    is_over: bool,
    /// Whoever polls the part, and the future task that they are in.
    waiter: Option<(Waker, Option<TaskId>)>,
}

pub struct StandIn {
    owner: LoopId,
    task: TaskId,
    shared: Arc<Mutex<Shared>>,
}

impl StandIn {
    /// If `priority` is at least that of the running code, its first turn is now.
    pub fn new(core: &Core, priority: Priority, location: Location) -> StandIn {
        let has_turn = !current::priority(core).outranks(priority);
        let shared = Arc::new(Mutex::new(Shared { has_turn, ..Shared::default() }));
        let theirs = shared.clone();
        let body = body::future(core.pool(), poll_fn(move |_| take_turn(&theirs)));
        let placement = Placement {
            scope: Scope { queue: QueueRef::BuiltIn(priority), ..current::scope(core) },
            precedence: Precedence::Ordinary,
            name: core.running().task().and_then(|task| core.tasks().name(task)),
        };
        let task = spawn::add(core, body, Kind::Future, placement, location);
        if !has_turn {
            wake::enqueue(core, task);
        }
        StandIn { owner: core.id(), task, shared }
    }

    pub fn is_in(&self, core: &Core) -> bool {
        self.owner == core.id() && core.tasks().is_live_future(self.task)
    }

    /// Notes who polls. Returns whether the part may be polled now, which uses up the turn.
    pub fn poll_turn(&self, core: &Core, cx: &Context<'_>) -> Poll<()> {
        let tasks = core.tasks();
        let principal = core.running().task().filter(|&task| tasks.is_live_future(task));
        tasks.tie(self.task, Tie::StandsIn, principal);
        tasks.set_keep_alive(self.task, principal.is_none());
        shifts::announce(core);
        let waiter = (cx.waker().clone(), principal);
        let mut shared = self.shared.lock();
        let (_old, has_turn) =
            (shared.waiter.replace(waiter), std::mem::take(&mut shared.has_turn));
        drop(shared);
        if has_turn { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Gives back the turn if the part could go straight on, and otherwise queues for another.
    pub fn keep_turn_unless_due_to_yield(&self, core: &Core) {
        if self.impersonate(core, |_| slice::should_yield(core)) {
            wake::future(core, self.task);
        } else {
            self.shared.lock().has_turn = true;
        }
    }

    /// Runs `f` as the stand-in.
    pub fn impersonate<R>(&self, core: &Core, f: impl FnOnce(&mut Context<'_>) -> R) -> R {
        core.running().as_stand_in(self.task, || f(&mut Context::from_waker(&self.waker())))
    }

    fn waker(&self) -> ManuallyDrop<Waker> {
        waker::new(self.owner, self.task)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let over = Shared { is_over: true, ..Shared::default() };
        let _old = std::mem::replace(&mut *self.shared.lock(), over);
        let task = self.task;
        send::now_or_soon(self.owner, move |core| lifecycle::poll_now(core, task));
    }
}

fn take_turn(shared: &Mutex<Shared>) -> Poll<()> {
    let waiter = {
        let mut shared = shared.lock();
        shared.has_turn = true;
        shared.waiter.take()
    };
    if let Some((waker, principal)) = waiter {
        context::current(|core| {
            // For the sake of combinators with wakers of their own, and of other executors.
            waker.wake();
            match (principal, core.parker().guest()) {
                (Some(task), _) if !core.tasks().is_paused(task) => lifecycle::poll_now(core, task),
                (None, Some(guest)) => guest.run_woken(),
                _ => {}
            }
        });
    }
    if shared.lock().is_over { Poll::Ready(()) } else { Poll::Pending }
}
