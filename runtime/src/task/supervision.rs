//! Lets an adapter decide when a future is polled, and whatever that future spawns.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::{JoinHandle, NewFuture, TaskId, start, wake};
use crate::core::{Core, Location, context};
use crate::sched::notify::{Observer, PriorityUpdate};
use crate::sched::priority::Priority;
use crate::sched::{Node, Scope, notify};

/// What a supervised task competes for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// The thread of the loop with this number.
    Loop(u64),
    /// The threads for offloaded futures.
    Pool,
}

/// Why a supervised task is polled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The task has been woken at its own priority.
    Woken,
    /// A part of the task has a higher priority, or a lock is kept for it. It must not be held back.
    Due,
}

/// The supervisor of one task.
pub trait Supervisor: Send + Sync {
    /// Says where the task runs: once it is spawned, and whenever its priority may have changed.
    /// A blocking job, and a task that its queue may pause, have no place and must not be held back.
    fn place(&self, place: Place, priority: Priority);

    /// Calls `poll`, or else returns `Pending` and wakes `cx` when the task may go on.
    fn poll(
        self: Arc<Self>,
        cause: Cause,
        cx: &mut Context<'_>,
        poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>,
    ) -> Poll<()>;

    /// The supervisor for a task that this one spawns.
    fn child(&self) -> Arc<dyn Supervisor>;

    /// Says that the task's future is gone.
    fn end(&self);
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Supervisor>>> = const { RefCell::new(None) };
    /// Whether `CURRENT` is set. With no destructor, it costs a spawn only one comparison.
    static IS_ACTIVE: Cell<bool> = const { Cell::new(false) };
}

/// Whether a supervised task is being polled. A page has none, and so links none of this.
#[inline(always)]
pub(crate) fn is_active() -> bool {
    cfg!(not(target_family = "wasm")) && IS_ACTIVE.get()
}

/// The supervisor for a task that the running code spawns.
pub(crate) fn inherit() -> Option<Arc<dyn Supervisor>> {
    is_active().then(|| CURRENT.with_borrow(Clone::clone))?.map(|parent| parent.child())
}

/// Puts a blocking job under the running code's supervision, if there is any.
pub(crate) fn inherit_in_job<T>(job: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let supervised = inherit().map(Ending);
    move || {
        let Some(Ending(supervisor)) = &supervised else { return job() };
        let (mut job, mut output) = (Some(job), None);
        let cx = &mut Context::from_waker(Waker::noop());
        _ = supervisor.clone().poll(Cause::Woken, cx, &mut |_| {
            output = job.take().map(|job| job());
            Poll::Ready(())
        });
        output.expect("a task with no place is not held back")
    }
}

/// Spawns `future` on the current loop under `supervisor`.
pub fn spawn<F: Future + 'static>(
    supervisor: Arc<dyn Supervisor>,
    priority: Priority,
    location: Location,
    future: F,
) -> JoinHandle<F::Output> {
    let future = NewFuture::new("spawn", Supervised::new(supervisor.clone(), future));
    context::with("spawn", |core| {
        let (handle, task) = future.add(core, Scope::at(priority).into(), location);
        wake::enqueue(core, task);
        follow(core, task, Place::Loop(core.id().0), supervisor);
        handle
    })
}

/// Spawns `future` with no supervisor. Diagnostics know it by `location`.
pub fn spawn_attributed(priority: Priority, location: Location, future: impl Future + 'static) {
    start::spawn_from(location, "spawn", priority, NewFuture::new("spawn", future));
}

/// Tells `supervisor` of its task's place and priority, now and at each change.
pub(crate) fn follow(core: &Core, task: TaskId, place: Place, supervisor: Arc<dyn Supervisor>) {
    if core.tasks().is_live_future(task) && core.tasks().scope(task).queue.is_none() {
        let follower = Rc::new(Follower(place, supervisor));
        follower.priority_changed(core, task, PriorityUpdate::Other);
        notify::observe(core, task, follower);
    }
}

struct Follower(Place, Arc<dyn Supervisor>);

impl Observer for Follower {
    fn priority_changed(&self, core: &Core, task: TaskId, _: PriorityUpdate) {
        if let Some(priority) = core.tasks().priority(task) {
            self.1.place(self.0, priority);
        }
    }
}

/// A future whose polls go through its supervisor.
pub(crate) struct Supervised<F> {
    future: Pin<Box<F>>,
    supervisor: Ending,
}

impl<F> Supervised<F> {
    pub fn new(supervisor: Arc<dyn Supervisor>, future: F) -> Self {
        Supervised { future: Box::pin(future), supervisor: Ending(supervisor) }
    }
}

impl<F: Future> Future for Supervised<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Supervised { future, supervisor: Ending(supervisor) } = self.get_mut();
        let cause = context::try_with(|core| core.map_or(Cause::Woken, cause_of_poll));
        let mut output = Poll::Pending;
        _ = supervisor.clone().poll(cause, cx, &mut |cx| {
            let _restore = Restore(replace_current(Some(supervisor.clone())));
            output = future.as_mut().poll(cx);
            if output.is_ready() { Poll::Ready(()) } else { Poll::Pending }
        });
        output
    }
}

fn cause_of_poll(core: &Core) -> Cause {
    let (table, task) = (core.tasks().table(), core.running().task());
    let Some(task) = task.map(TaskId::index) else { return Cause::Woken };
    let proxy = core.running().turn_of().filter(|&proxy| table.find(proxy).is_some());
    let proxy = proxy.map(TaskId::index).filter(|&proxy| table.owner(proxy) == task);
    let has_offer = |index| table.node(index).is_some_and(Node::is_turn_awaited);
    let is_raised = |proxy| table.priority(proxy).outranks(table.priority(task));
    if has_offer(task) || proxy.is_some_and(|proxy| has_offer(proxy) || is_raised(proxy)) {
        Cause::Due
    } else {
        Cause::Woken
    }
}

/// Tells the supervisor when its task is gone.
struct Ending(Arc<dyn Supervisor>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.end();
    }
}

struct Restore(Option<Arc<dyn Supervisor>>);

impl Drop for Restore {
    fn drop(&mut self) {
        replace_current(self.0.take());
    }
}

fn replace_current(supervisor: Option<Arc<dyn Supervisor>>) -> Option<Arc<dyn Supervisor>> {
    IS_ACTIVE.set(supervisor.is_some());
    CURRENT.replace(supervisor)
}
