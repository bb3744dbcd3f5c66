//! Awaiting, aborting and re-prioritising a spawned future, from any thread.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker, ready};

use super::body::Body;
use super::cell::{CellRef, Claim, Inbound, NewCell, Progress};
use super::id::TaskId;
use super::state::Kind;
use super::table::NewTask;
use super::{lifecycle, spawn, wake, waker};
use crate::core::errors::{JoinError, PostError};
use crate::core::{Core, Location, context};
use crate::remote::{self, Remote, WhenFull, send};
use crate::sched::priority::Priority;
use crate::sched::{Placement, coop, notify, priority_control};
use crate::sys::HAS_THREADS;

/// Larger futures get an allocation of their own, since every move copies them across the stack.
const LARGEST_INLINE_FUTURE: usize = 4096;

/// A spawned future. Await it, on any thread and any executor, for the future's output.
///
/// The handle is `Send` if the output is, and may outlive the loop. The future itself stays on its
/// loop's thread. A change that is asked for from another thread takes effect after the loop's
/// current task.
///
/// Dropping the handle detaches the future, which goes on running, unless the handle is set to
/// [abort](Self::abort_on_drop) it.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` is cancel safe: the output stays until it is returned.
///
/// # Panics
///
/// If it is polled after it has returned the result, or by the very task that it names.
#[doc(alias = "AbortOnDropHandle")]
pub struct JoinHandle<T> {
    /// This is `None` once the handle has returned the result.
    claim: Option<Claim<T>>,
}

impl<T> Unpin for JoinHandle<T> {}

/// A future with the output `T` that is ready to be given a slot.
pub struct NewFuture<T>(NewCell, PhantomData<T>);

impl<T> NewFuture<T> {
    /// Allocates the future's cell. Outside a loop this panics, naming the public function
    /// `caller`.
    #[inline]
    #[track_caller]
    pub fn new<F: Future<Output = T> + 'static>(caller: &str, future: F) -> Self {
        if const { size_of::<F>() > LARGEST_INLINE_FUTURE } {
            NewFuture::inline(caller, Box::pin(future))
        } else {
            NewFuture::inline(caller, future)
        }
    }

    #[inline]
    #[track_caller]
    fn inline<F: Future<Output = T> + 'static>(caller: &str, future: F) -> Self {
        NewFuture(context::with(caller, |core| NewCell::new(core, future)), PhantomData)
    }

    /// Queues the future in a built-in queue.
    #[inline]
    pub fn spawn(self, core: &Core, priority: Priority, location: Location) -> JoinHandle<T> {
        JoinHandle { claim: Some(Claim::new(spawn::future(core, self.0, priority, location))) }
    }

    /// Adds the future anywhere, without queueing it.
    pub fn add(
        self,
        core: &Core,
        placement: Placement,
        location: Location,
    ) -> (JoinHandle<T>, TaskId) {
        let (body, cell) = self.0.split();
        let task = spawn::add(core, body, Kind::Future, placement, location);
        cell.set_slot(task.index());
        (JoinHandle { claim: Some(Claim::new(cell)) }, task)
    }

    /// The body alone, for a future that will not be joined.
    pub fn into_body(self) -> Body {
        self.0.split().0
    }
}

impl<T> JoinHandle<T> {
    /// Stops the future. It is not polled again, and is dropped in a `Control` task, after which
    /// the handle gives [`JoinError::Cancelled`]. A future that has finished keeps its output.
    pub fn abort(&self) {
        self.update(lifecycle::cancel);
    }

    /// Makes dropping this handle abort the future.
    #[must_use = "dropping this aborts the future at once"]
    pub fn abort_on_drop(self) -> Self {
        if let Some(cell) = self.cell() {
            cell.header().aborts_on_drop.store(true, Relaxed);
        }
        self
    }

    /// Gives the task and its [groups](crate::TaskGroup) `priority`. If it is queued it keeps its
    /// age. It stays in its [`TaskQueue`](crate::scheduler::TaskQueue), if it has one, but no longer
    /// follows that queue's priority.
    pub fn set_priority(&self, priority: Priority) {
        self.update(move |core, task| priority_control::set(core, task, priority));
    }

    /// Says whether [`run`](crate::EventLoop::run) waits for the future, as it does at first. If
    /// not, the future runs only while something else keeps the loop going: right for an idle
    /// connection in a pool, or a periodic clean-up. The children of its [groups](crate::TaskGroup)
    /// follow.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_keep_alive(&self, keep_alive: bool) {
        self.update(move |core, task| {
            core.tasks().set_keep_alive_with_groups(task, keep_alive);
            for observer in notify::observers(core, task) {
                observer.keep_alive_changed(core, keep_alive);
            }
        });
    }

    /// Whether the future has ended, so that its result is there to take.
    pub fn is_finished(&self) -> bool {
        self.cell().is_none_or(|cell| cell.progress() == Progress::Finished)
    }

    #[inline]
    fn cell(&self) -> Option<&CellRef> {
        self.claim.as_ref().map(Claim::cell)
    }

    /// Changes the task inside its loop, unless it has finished.
    fn update(&self, change: impl FnOnce(&Core, TaskId) + Copy + Send + 'static) {
        let Some(cell) = self.cell().filter(|_| !self.is_finished()) else { return };
        let apply = move |core: &Core, cell: &CellRef| {
            if let Some(task) = admit(core, cell) {
                wake::enqueue(core, task);
            }
            if let Progress::InSlot(index) = cell.progress() {
                change(core, core.tasks().id_at(index));
            }
        };
        if context::enter_local(cell.owner(), |core| apply(core, cell)).is_none()
            && HAS_THREADS
            && let Some(remote) = remote::find_tag(cell.owner())
        {
            let cell = cell.share();
            send::command(&remote, move |core| apply(core, &cell));
        }
    }
}

impl<T: 'static> JoinHandle<T> {
    /// The result of a task that has finished.
    #[inline]
    pub(crate) fn take_result(&mut self, core: Option<&Core>) -> Result<T, JoinError> {
        self.claim.take().expect(POLLED_AGAIN).into_result(core.map(Core::pool))
    }
}

const POLLED_AGAIN: &str = "frameloop: a `JoinHandle` was polled after it returned";

impl<T: 'static> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let cell = self.cell().expect(POLLED_AGAIN);
        if cell.progress() != Progress::Finished {
            ready!(wait(cell, cx.waker()));
        }
        context::try_with(|core| {
            ready!(coop::poll_proceed_cheaply(core, cx));
            Poll::Ready(self.take_result(core))
        })
    }
}

/// Registers `waker` to be woken when the task finishes. Is ready if it has just finished on
/// another thread.
#[inline(never)]
fn wait(cell: &CellRef, waker: &Waker) -> Poll<()> {
    let wait_in = |core: &Core| {
        if cell.is_unfinished_in(core) {
            assert_not_running(core, cell);
            drop(replace_joiner(core, cell, Joiner { waker: waker.clone(), is_remote: false }));
        }
    };
    let is_local = context::try_with(|core| match core {
        Some(core) if core.id().tag() == cell.owner() => {
            wait_in(core);
            true
        }
        _ => match context::local(cell.owner()) {
            Some(core) => {
                wait_in(&core);
                true
            }
            None => false,
        },
    });
    if HAS_THREADS
        && !is_local
        && let Some(remote) = remote::find_tag(cell.owner())
    {
        remote.join(cell.share(), waker.clone());
    }
    if cell.progress() == Progress::Finished { Poll::Ready(()) } else { Poll::Pending }
}

fn assert_not_running(core: &Core, cell: &CellRef) {
    let running = core.running().task().map(|task| core.tasks().owner(task).index());
    assert!(
        running.map(Progress::InSlot) != Some(cell.progress()),
        "frameloop: a task awaited its own `JoinHandle`, which would never return"
    );
}

/// Whoever awaits a task's handle.
pub(super) struct Joiner {
    pub waker: Waker,
    is_remote: bool,
}

fn replace_joiner(core: &Core, cell: &CellRef, joiner: Joiner) -> Option<Joiner> {
    let joiners = &mut core.tasks().table().joiners;
    if let Some(key) = cell.joiner(core) {
        return Some(std::mem::replace(&mut joiners[key], joiner));
    }
    cell.set_joiner(core, joiners.insert(joiner));
    None
}

/// Takes in the waker of a handle that was polled on another thread.
pub fn wait_for_remote(core: &Core, cell: CellRef, waker: Waker) {
    if !cell.is_unfinished_in(core) {
        return waker::wake_foreign(core, waker);
    }
    match replace_joiner(core, &cell, Joiner { waker, is_remote: true }) {
        // The handle may have returned to this thread meanwhile, and must then register again.
        Some(Joiner { waker, is_remote: false }) => waker::wake_foreign(core, waker),
        older => _ = core.isolate(std::panic::Location::caller(), || drop(older)),
    }
}

/// Gives a slot to a future from another thread, unless it has had one.
fn admit(core: &Core, cell: &CellRef) -> Option<TaskId> {
    if cell.progress() != Progress::InInbox {
        return None;
    }
    let (body, (priority, location)) = cell.take_body()?;
    let task = spawn::add_plain(core, NewTask { body, kind: Kind::Future, priority, location });
    cell.set_slot(task.index());
    Some(task)
}

/// Spawns `future` on the loop of `remote`.
pub fn spawn_remote<F>(
    remote: &Remote,
    priority: Priority,
    location: Location,
    future: F,
) -> Result<JoinHandle<F::Output>, PostError<F>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (inbound, claim) = Inbound::new(future, (priority, location), remote.id().tag());
    match send::post(remote, priority, WhenFull::Refuse, location, inbound, start) {
        Ok(()) => Ok(JoinHandle { claim: Some(claim) }),
        Err(refusal) => Err(refusal.map(Inbound::into_future)),
    }
}

/// Spawns `future` on the loop of `remote`, and polls it between tasks, however busy that loop is.
pub fn spawn_by_command<F>(
    remote: &Remote,
    priority: Priority,
    location: Location,
    future: F,
) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (inbound, claim) = Inbound::new(future, (priority, location), remote.id().tag());
    send::command(remote, move |core| start(inbound, core));
    JoinHandle { claim: Some(claim) }
}

/// The post or command has waited its turn, so the future starts within it.
fn start<F: Future<Output: Send> + Send + 'static>(inbound: Inbound<F>, core: &Core) {
    if let Some(task) = admit(core, inbound.cell()) {
        lifecycle::poll_now(core, task);
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if self.cell().is_some_and(|cell| cell.header().aborts_on_drop.load(Relaxed)) {
            self.abort();
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish()
    }
}
