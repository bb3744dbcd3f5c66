//! A task that waits its turn on behalf of a part of another task, and then has that part polled.
//!
//! The part is polled with the proxy's waker and as if it were the proxy. So its wakes queue the
//! proxy, and timers, promises, locks and groups need to know nothing of wrappers.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::core::{Core, Location, context};
use crate::reactor::Slice;
use crate::remote::send;
use crate::sched::priority::Priority;
use crate::sched::{Link, Placement, Scope, current, notify, slice};
use crate::task::{Kind, LoopId, TaskId, cell, lifecycle, spawn, wake, waker};

/// Whether the part may be polled. Polls of the loop are told apart by their number.
#[derive(Clone, Copy, Default)]
enum Turn {
    /// The part is ready to go on, and has yet to ask.
    #[default]
    Unasked,
    /// The part may go straight on within this poll. After it, the turn is `Unasked`.
    Kept(u64, Slice),
    /// The part must yield if it is to go on within this poll. After it, the turn is `Unasked`.
    Spent(u64),
    /// The proxy is queued, or will be when the part is woken.
    Awaited,
    /// The proxy has run, and the part has not been polled since.
    Granted { is_on_share: bool },
}

#[derive(Default)]
struct Shared {
    turn: Turn,
    is_over: bool,
    /// The waker of whoever polls the part, and the loop's future in which that poll happens.
    waiter: Option<(Waker, Option<TaskId>)>,
}

/// The proxy's own side. If its queue is closed, whoever waits for the part must ask for a new proxy.
struct Body(Arc<Mutex<Shared>>);

impl Drop for Body {
    fn drop(&mut self) {
        let waiter = self.0.lock().waiter.take();
        if let Some((waker, _)) = waiter {
            waker.wake();
        }
    }
}

pub struct ProxyTask {
    loop_id: LoopId,
    task: TaskId,
    shared: Arc<Mutex<Shared>>,
}

impl ProxyTask {
    /// A proxy under the running task, and so in that task's queue.
    pub fn new(core: &Core, priority: Priority, location: Location) -> ProxyTask {
        let shared = Arc::<Mutex<Shared>>::default();
        let theirs = Body(shared.clone());
        let body = cell::detached(
            core,
            poll_fn(move |_| context::current(|core| take_turn(core, &theirs))),
        );
        let (owner, scope) = (running_future(core), current::scope(core));
        let queue = owner.map_or(scope.queue, |owner| core.tasks().scope(owner).queue);
        let placement = Placement {
            name: owner.and_then(|owner| core.tasks().name(owner)),
            link: Link::Proxy(owner),
            ..Scope { queue, priority: Some(priority), signal: scope.signal }.into()
        };
        let task = spawn::add(core, body, Kind::Future, placement, location);
        ProxyTask { loop_id: core.id(), task, shared }
    }

    /// Makes the running task the proxy's owner. Returns false if it needs a new proxy, because
    /// this one is in another loop or another queue.
    pub fn adopt(&self, core: &Core) -> bool {
        if self.loop_id != core.id() || !core.tasks().is_live_future(self.task) {
            return false;
        }
        let (owner, mut table) = (running_future(core), core.tasks().table());
        let queue_of = |task: TaskId| Some(table.node(task.index())?.scope.queue.as_ref()?.id());
        let is_same_queue = owner.and_then(queue_of) == queue_of(self.task);
        let is_adopted = table.node_mut(self.task.index()).link == Link::Proxy(owner)
            || is_same_queue && table.relink(self.task.index(), Link::Proxy(owner));
        drop(table);
        notify::flush(core);
        is_adopted
    }

    /// Calls `poll` as the proxy if it is the part's turn, and uses that turn up. A part that is
    /// ready and as urgent as the running code need not wait. `goes_on` says whether an output is
    /// an item after which the part may be asked for another.
    pub fn poll_in_turn<R>(
        &self,
        core: &Core,
        cx: &Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
        goes_on: impl FnOnce(&R) -> bool,
    ) -> Poll<R> {
        let turn = self.ask(core, cx);
        let (priority, this_poll) =
            (core.tasks().priority(self.task).unwrap_or_default(), core.running().polls());
        let driver = core.parker().driver().filter(|driver| driver.is_running());
        let slice = match turn {
            Turn::Awaited => return Poll::Pending,
            Turn::Granted { is_on_share } => {
                // Other tasks of a driver may have run since the proxy did.
                let start = if driver.is_some() { core.clock().peek() } else { core.now() };
                Some(Slice { start, is_on_share })
            }
            Turn::Kept(number, slice) if number == this_poll => Some(slice),
            Turn::Spent(number) if number == this_poll => None,
            _ if current::priority(core).outranks(priority) => None,
            _ => Some(Slice { start: core.now(), is_on_share: false }),
        };
        let waker = waker::new(self.loop_id, self.task.waker);
        let Some(slice) = slice else {
            wake::future(core, self.task.waker);
            return Poll::Pending;
        };
        let poll = || {
            let polled = poll(&mut Context::from_waker(&waker));
            if matches!(&polled, Poll::Ready(output) if goes_on(output)) {
                let (is_spent, this_poll) = (slice::should_yield(core), core.running().polls());
                self.shared.lock().turn =
                    if is_spent { Turn::Spent(this_poll) } else { Turn::Kept(this_poll, slice) };
            }
            polled
        };
        let poll = || {
            core.running().as_proxy(self.task, || match turn {
                Turn::Granted { .. } => core.running().in_turn_of(self.task, poll),
                _ => poll(),
            })
        };
        let Some(driver) = driver else { return poll() };
        let (mut poll, mut polled) = (Some(poll), Poll::Pending);
        driver.charge_to(self.task, slice, &mut || {
            polled = poll.take().map_or(Poll::Pending, |poll| poll());
        });
        polled
    }

    /// Notes who polls the part, and takes the turn as it stands.
    fn ask(&self, core: &Core, cx: &Context<'_>) -> Turn {
        let owner = running_future(core);
        core.tasks().set_keep_alive(self.task, owner.is_none());
        let waiter = (cx.waker().clone(), owner);
        let mut shared = self.shared.lock();
        let (_old, turn) =
            (shared.waiter.replace(waiter), std::mem::replace(&mut shared.turn, Turn::Awaited));
        drop(shared);
        turn
    }
}

impl Drop for ProxyTask {
    fn drop(&mut self) {
        let over = Shared { is_over: true, ..Shared::default() };
        let _old = std::mem::replace(&mut *self.shared.lock(), over);
        let task = self.task;
        send::now_or_soon(self.loop_id, move |core| lifecycle::poll_now(core, task));
    }
}

fn running_future(core: &Core) -> Option<TaskId> {
    core.running().task().filter(|&task| core.tasks().is_live_future(task))
}

fn take_turn(core: &Core, Body(shared): &Body) -> Poll<()> {
    let turn = Turn::Granted { is_on_share: core.running().is_on_share() };
    let waiter = {
        let mut shared = shared.lock();
        shared.turn = turn;
        shared.waiter.take()
    };
    if let Some((waker, owner)) = waiter {
        // Combinators with wakers of their own, and other executors, need this wake.
        waker.wake();
        match (owner, core.parker().driver()) {
            (Some(owner), _) => core.running().for_proxys_turn(|| lifecycle::resume(core, owner)),
            (None, Some(driver)) => driver.run_woken(current::priority(core)),
            (None, None) => {}
        }
    }
    if shared.lock().is_over { Poll::Ready(()) } else { Poll::Pending }
}
