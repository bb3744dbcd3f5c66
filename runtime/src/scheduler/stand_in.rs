//! A task that waits its turn on behalf of a part of another, and then has that part polled.
//!
//! The part is polled with the stand-in's waker and as if it were the stand-in. So its wakes queue
//! the stand-in, and timers, promises, locks and groups need to know nothing of wrappers.

use std::future::poll_fn;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::core::scheduling::{QueueRef, Scope, current, queue_control, run, shifts, slice};
use crate::core::tasks::{
    Kind, LoopId, Placement, TaskId, Tie, body, lifecycle, spawn, wake, waker,
};
use crate::core::threads::send;
use crate::core::{Core, Location, context};
use crate::ground::priority::Priority;
use crate::ground::selector::Precedence;

/// Whether the part may be polled. Polls of the loop are told apart by their number.
#[derive(Clone, Copy, Default)]
enum Turn {
    /// The part is ready to go on, and has yet to ask.
    #[default]
    Unasked,
    /// The part may go straight on within this poll. After it, it is `Unasked`.
    Kept(u64),
    /// The part must yield if it is to go on within this poll. After it, it is `Unasked`.
    Spent(u64),
    /// The stand-in is queued, or will be when the part is woken.
    Awaited,
    /// The stand-in has run, and the part has not been polled since.
    Granted,
    GrantedOnShare,
}

#[derive(Default)]
struct Shared {
    turn: Turn,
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
    pub fn new(core: &Core, priority: Priority, location: Location) -> StandIn {
        let shared = Arc::<Mutex<Shared>>::default();
        let theirs = shared.clone();
        let body = body::future(
            core.pool(),
            poll_fn(move |_| context::current(|core| take_turn(core, &theirs))),
        );
        let placement = Placement {
            scope: Scope { queue: QueueRef::BuiltIn(priority), ..current::scope(core) },
            precedence: Precedence::Ordinary,
            name: core.running().task().and_then(|task| core.tasks().name(task)),
        };
        let task = spawn::add(core, body, Kind::Future, placement, location);
        StandIn { owner: core.id(), task, shared }
    }

    pub fn is_in(&self, core: &Core) -> bool {
        self.owner == core.id() && core.tasks().is_live_future(self.task)
    }

    /// Calls `poll` as the stand-in if it is the part's turn, and uses that up. A part that is ready
    /// and as urgent as the running code need not wait.
    pub fn poll_in_turn<R>(
        &self,
        core: &Core,
        cx: &Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
    ) -> Poll<R> {
        let turn = self.ask(core, cx);
        let (priority, this_poll) =
            (core.tasks().priority(self.task).unwrap_or_default(), core.running().polls());
        let may_go = match turn {
            Turn::Awaited => return Poll::Pending,
            Turn::GrantedOnShare => {
                return run::on_share(core, priority, || self.impersonate(core, poll));
            }
            Turn::Granted => true,
            Turn::Kept(number) if number == this_poll => true,
            Turn::Spent(number) if number == this_poll => false,
            _ => !current::priority(core).outranks(priority),
        };
        if may_go {
            return self.impersonate(core, poll);
        }
        wake::future(core, self.task);
        Poll::Pending
    }

    /// The part has given an item, and may be asked for the next.
    pub fn expect_more(&self, core: &Core) {
        let should_yield = self.impersonate(core, |_| slice::should_yield(core));
        let this_poll = core.running().polls();
        self.shared.lock().turn =
            if should_yield { Turn::Spent(this_poll) } else { Turn::Kept(this_poll) };
    }

    /// Notes who polls, and takes the turn as it stands.
    fn ask(&self, core: &Core, cx: &Context<'_>) -> Turn {
        let tasks = core.tasks();
        let principal = core.running().task().filter(|&task| tasks.is_live_future(task));
        tasks.tie(self.task, Tie::StandsIn, principal);
        tasks.set_keep_alive(self.task, principal.is_none());
        shifts::announce(core);
        let waiter = (cx.waker().clone(), principal);
        let mut shared = self.shared.lock();
        let (_old, turn) =
            (shared.waiter.replace(waiter), std::mem::replace(&mut shared.turn, Turn::Awaited));
        drop(shared);
        turn
    }

    fn impersonate<R>(&self, core: &Core, f: impl FnOnce(&mut Context<'_>) -> R) -> R {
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

fn take_turn(core: &Core, shared: &Mutex<Shared>) -> Poll<()> {
    let turn = if core.running().is_on_share() { Turn::GrantedOnShare } else { Turn::Granted };
    let waiter = {
        let mut shared = shared.lock();
        shared.turn = turn;
        shared.waiter.take()
    };
    if let Some((waker, principal)) = waiter {
        // For the sake of combinators with wakers of their own, and of other executors.
        waker.wake();
        match (principal, core.parker().guest()) {
            (Some(task), _) => poll_principal(core, task),
            (None, Some(guest)) => guest.run_woken(),
            (None, None) => {}
        }
    }
    if shared.lock().is_over { Poll::Ready(()) } else { Poll::Pending }
}

/// Its queue's pause and budget hold for its parts too.
fn poll_principal(core: &Core, task: TaskId) {
    if core.tasks().is_live_future(task) && !core.tasks().is_paused(task) {
        let (queue, started) = (core.tasks().scope(task).queue, core.now());
        lifecycle::poll_now(core, task);
        if let Some(queue) = queue.custom() {
            queue_control::charge(core, queue, started, core.clock().estimate());
        }
    }
}
