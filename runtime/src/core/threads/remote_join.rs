//! Awaiting, aborting and re-prioritising a task from any thread.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Waker};

use futures_channel::oneshot;
use parking_lot::Mutex;

use super::inbox::WhenFull;
use super::remote::Remote;
use super::send;
use crate::core::errors::{JoinError, PostError};
use crate::core::scheduling::Scope;
use crate::core::tasks::{JoinHandle, Kind, LoopId, TaskId, body, lifecycle, spawn, wake};
use crate::core::{Core, Location};
use crate::ground::priority::Priority;

type Reply<T> = oneshot::Sender<Result<T, JoinError>>;

/// A spawned future, from [`Handle::spawn_at`](crate::Handle::spawn_at) or
/// [`JoinHandle::into_remote`]. Await it, on any thread and any executor, for the future's output.
///
/// Dropping it detaches the future, unless it is set to [abort](Self::abort_on_drop).
///
/// # Cancel safety
///
/// Awaiting `&mut handle` is cancel safe.
pub struct RemoteJoinHandle<T> {
    result: AssertUnwindSafe<oneshot::Receiver<Result<T, JoinError>>>,
    control: Control,
}

impl<T> RemoteJoinHandle<T> {
    /// As [`JoinHandle::abort`]. From another thread it takes effect after the loop's current task.
    pub fn abort(&self) {
        self.control.apply(lifecycle::cancel);
    }

    /// Has the future aborted when this handle is dropped.
    #[must_use = "dropping this aborts the future at once"]
    pub fn abort_on_drop(mut self) -> Self {
        self.control.aborts_on_drop = true;
        self
    }

    /// As [`JoinHandle::set_priority`].
    pub fn set_priority(&self, priority: Priority) {
        self.control.apply(move |core, task| lifecycle::set_priority(core, task, priority));
    }
}

impl<T> Future for RemoteJoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.result.0)
            .poll(cx)
            .map(|result| result.unwrap_or(Err(JoinError::Cancelled)))
    }
}

impl<T> fmt::Debug for RemoteJoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteJoinHandle").finish_non_exhaustive()
    }
}

/// What a handle controls. Only its loop owns it, and lets go when the task ends.
trait Target: Send + Sync {
    /// The task, which is made and queued now if it has yet to be.
    fn task(self: Arc<Self>, core: &Core) -> Option<TaskId>;
}

impl Target for TaskId {
    fn task(self: Arc<Self>, _: &Core) -> Option<TaskId> {
        Some(*self)
    }
}

struct Control {
    /// `None` for a task that had ended already.
    target: Option<(LoopId, AssertUnwindSafe<Weak<dyn Target>>)>,
    aborts_on_drop: bool,
}

impl Control {
    fn of(owner: LoopId, target: &Arc<impl Target + 'static>) -> Control {
        let target = Arc::downgrade(target) as Weak<dyn Target>;
        Control { target: Some((owner, AssertUnwindSafe(target))), aborts_on_drop: false }
    }

    fn apply(&self, change: impl FnOnce(&Core, TaskId) + Send + 'static) {
        let Some((owner, target)) = &self.target else { return };
        if target.strong_count() > 0 {
            let target = Weak::clone(target);
            send::now_or_soon(*owner, move |core| {
                if let Some(task) = target.upgrade().and_then(|target| target.task(core)) {
                    change(core, task);
                }
            });
        }
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        if self.aborts_on_drop {
            self.apply(lifecycle::cancel);
        }
    }
}

/// Sends a task's result as it is dropped, which for an attachment is the moment the task ends.
struct Forward<T: 'static> {
    handle: JoinHandle<T>,
    reply: Option<Reply<T>>,
    _target: Option<Arc<dyn Target>>,
}

impl<T> Drop for Forward<T> {
    fn drop(&mut self) {
        let polled = Pin::new(&mut self.handle).poll(&mut Context::from_waker(Waker::noop()));
        if let (Poll::Ready(result), Some(reply)) = (polled, self.reply.take()) {
            let _ = reply.send(result);
        }
    }
}

impl<T: Send + 'static> JoinHandle<T> {
    /// Makes a handle that is `Send`, for another thread or for a future that must be `Send`, such
    /// as an axum handler. The future itself stays on this loop, and need not be `Send`.
    ///
    /// # Panics
    ///
    /// If this handle has returned its result already.
    pub fn into_remote(self) -> RemoteJoinHandle<T> {
        let (reply, result) = oneshot::channel();
        let mut control = Control { target: None, aborts_on_drop: false };
        let unfinished = self.update(|core, task| (core.downgrade(), task));
        let mut forward = Forward { handle: self, reply: Some(reply), _target: None };
        if let Some((core, task)) =
            unfinished.and_then(|(core, task)| Some((core.upgrade()?, task)))
        {
            let target = Arc::new(task);
            control = Control::of(core.id(), &target);
            forward._target = Some(target);
            core.tasks().attach(task, forward);
        }
        RemoteJoinHandle { result: AssertUnwindSafe(result), control }
    }
}

pub(super) fn spawn<F>(
    remote: &Remote,
    priority: Priority,
    location: Location,
    future: F,
) -> Result<RemoteJoinHandle<F::Output>, PostError<F>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (reply, result) = oneshot::channel();
    let unstarted = Mutex::new(Some((Box::new(future), reply)));
    let request = Arc::new(Request { unstarted, task: OnceLock::new(), priority, location });
    let control = Control::of(remote.id(), &request);
    // The post has waited its turn, so the future starts within it.
    let start = |request: Arc<Request<F>>, core: &Core| {
        request.add_task(core).inspect(|&task| lifecycle::poll_now(core, task));
    };
    let posted = send::post(remote, priority, WhenFull::Refuse, location, request, start);
    posted.map_err(|error| error.map(|request| request.refused()))?;
    Ok(RemoteJoinHandle { result: AssertUnwindSafe(result), control })
}

type Unstarted<F> = (Box<F>, Reply<<F as Future>::Output>);

struct Request<F: Future> {
    unstarted: Mutex<Option<Unstarted<F>>>,
    task: OnceLock<TaskId>,
    priority: Priority,
    location: Location,
}

impl<F: Future<Output: Send> + Send + 'static> Request<F> {
    /// Does nothing the second time.
    fn add_task(self: &Arc<Self>, core: &Core) -> Option<TaskId> {
        let (future, reply) = self.unstarted.lock().take()?;
        let body = body::future(core.pool(), Box::into_pin(future));
        let task =
            spawn::add(core, body, Kind::Future, Scope::plain(self.priority).into(), self.location);
        let handle = JoinHandle::of(core, task);
        core.tasks()
            .attach(task, Forward { handle, reply: Some(reply), _target: Some(self.clone()) });
        Some(*self.task.get_or_init(|| task))
    }

    fn refused(&self) -> F {
        *self.unstarted.lock().take().expect("a refused request has not started").0
    }
}

impl<F: Future<Output: Send> + Send + 'static> Target for Request<F> {
    fn task(self: Arc<Self>, core: &Core) -> Option<TaskId> {
        self.add_task(core).inspect(|&task| wake::enqueue(core, task));
        self.task.get().copied()
    }
}
