//! One job: what it holds of its loop, and how its outcome gets back.

use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use super::pool::{self, BLOCKING, Class, JobId, Threads};
use super::status::{AwaitedJobs, JobKind, Listing, Status};
use crate::core::callbacks::{Key, Registry};
use crate::core::errors::{Caught, Unreported, catch};
use crate::core::keep_alive::Hold;
use crate::core::{Core, Local, Presence, context, shutdown};
use crate::reactor::ThreadContext;
use crate::remote::{Remote, SenderToken, send};
use crate::sched::current;
use crate::sched::priority::Priority;
use crate::task::start::{spawn_at, yield_now};
use crate::task::{LoopId, TaskId, lifecycle};
use crate::time::sleep;
use crate::virtual_time::jobs;

/// How long to wait after the system has refused a thread.
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// Work on the pool, as a future of its output. Dropping it aborts the job, unless that is a write.
pub struct Job<T> {
    reply: Arc<Reply<T>>,
    pub status: Arc<Status>,
    pub(super) id: JobId,
    /// Whether no thread was to be had for the job at once.
    was_queued: bool,
    pub(super) key: Key,
}

/// The job's outcome once it has one, and until then the waker of whoever waits for it.
type Reply<T> = Mutex<(Option<Result<T, Unreported<Caught>>>, Option<Waker>)>;

impl<T: Send + 'static> Job<T> {
    /// Submits `f` at the priority of the running code.
    #[track_caller]
    pub fn start(core: &Core, kind: JobKind, f: impl FnOnce() -> T + Send + 'static) -> Job<T> {
        Job::start_at(core, Location::caller(), current::priority(core), kind, f)
    }

    /// Submits `f` at `priority`, with a panic in it put down to `location`.
    pub(super) fn start_at(
        core: &Core,
        location: &'static Location<'static>,
        priority: Priority,
        kind: JobKind,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Job<T> {
        let (mut job, completion) = Job::new(core, location, kind, Some(holds(core)));
        let (status, context) = (job.status.clone(), core.parker().thread_context());
        let lowered_context = lowered_context(core, kind);
        let work = move |class| {
            let entered = status.enter();
            let call = || match (class, lowered_context) {
                (Class::Lowered, Some(context)) => context.enter(f),
                _ => f(),
            };
            let outcome = catch(location, || context.enter(call));
            drop(entered);
            completion.finish(outcome);
        };
        if jobs::is_seeded(core) {
            job.start_when_due(core, location, priority, work);
            return job;
        }
        let threads = BLOCKING.get().submit(job.id, priority, Box::new(work));
        retry_if_refused(core.remote(), threads);
        job.was_queued = threads != Threads::Enough;
        job
    }

    #[cold]
    fn start_when_due(
        &self,
        core: &Core,
        location: &'static Location<'static>,
        priority: Priority,
        work: impl FnOnce(Class) + Send + 'static,
    ) {
        let (id, remote, status) = (self.id, core.remote().clone(), self.status.clone());
        jobs::start_when_due(core, self.status.clone(), location, move |running| {
            let priority = status.new_priority().unwrap_or(priority);
            let work = move |class| {
                work(class);
                drop(running);
            };
            retry_if_refused(&remote, BLOCKING.get().submit(id, priority, Box::new(work)));
        });
    }

    /// A job that lasts until its completion is finished or dropped, and keeps `holds` until then.
    pub fn new(
        core: &Core,
        location: &'static Location<'static>,
        kind: JobKind,
        holds: Option<Holds>,
    ) -> (Job<T>, Completion<T>) {
        let _sender = holds.is_some().then(|| core.remote().sender_token());
        let record = Record { holds: holds.into(), task: Cell::new(None) };
        let key = core.local::<Jobs>().records.insert(location, record);
        let (status, listing) = Status::new(core.id(), kind);
        let reply = Arc::<Reply<T>>::default();
        let end = End { remote: core.remote().clone(), _sender, key };
        let completion = Completion { reply: reply.clone(), location, end, _listing: listing };
        (Job { reply, status, id: JobId::next(), was_queued: false, key }, completion)
    }
}

/// tokio starts its blocking threads from the thread that needs one. A lowered job therefore gets a
/// runtime of its own class, or urgent work would later run on a thread that it had started.
#[cfg(feature = "tokio")]
fn lowered_context(core: &Core, kind: JobKind) -> Option<ThreadContext> {
    let may_use_tokio = kind == JobKind::User && core.parker().driver().is_some();
    let [_, lowered] = may_use_tokio.then(|| super::tokio::contexts(core))?;
    Some(lowered)
}

#[cfg(not(feature = "tokio"))]
fn lowered_context(_: &Core, _: JobKind) -> Option<ThreadContext> {
    None
}

/// The side of a job that goes to the pool.
pub struct Completion<T> {
    reply: Arc<Reply<T>>,
    location: &'static Location<'static>,
    end: End,
    _listing: Listing,
}

impl<T> Completion<T> {
    /// The job ends after the wake, so that the loop always sees either a job or a task.
    pub fn finish(self, outcome: Result<T, Caught>) {
        let Completion { reply, location, end, _listing } = self;
        let owner = end.remote.id();
        let outcome = outcome.map_err(|caught| Unreported::new(owner, caught));
        // Waking, and dropping an output that nobody wants, run the user's code too.
        isolate(owner, location, move || {
            let (_, waker) = std::mem::replace(&mut *reply.lock(), (Some(outcome), None));
            if let Some(waker) = waker {
                waker.wake();
            }
        });
        drop(end);
    }
}

/// Runs user code on a pool thread. A panic in it goes to the loop `owner`.
pub fn isolate(owner: LoopId, location: &'static Location<'static>, f: impl FnOnce()) {
    if let Err(caught) = catch(location, f) {
        drop(Unreported::new(owner, caught));
    }
}

impl<T> Job<T> {
    /// The output, if the job has ended. If the job panicked, the panic goes on from here.
    pub(super) fn poll_with(&self, waker: Option<Waker>) -> Poll<T> {
        let (outcome, _old) = std::mem::replace(&mut *self.reply.lock(), (None, waker));
        match outcome {
            Some(outcome) => Poll::Ready(outcome.unwrap_or_else(|panic| panic.take().resume())),
            None => Poll::Pending,
        }
    }
}

impl<T> Future for Job<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.poll_with(Some(cx.waker().clone()))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        if self.status.kind == JobKind::Write {
            return;
        }
        self.status.abort();
        // A change of priority may have put the job back in the queue.
        if (self.was_queued || self.status.new_priority().is_some())
            && !context::try_with(|core| core.is_some_and(|core| outlives_task(core, self.key)))
        {
            drop(BLOCKING.get().withdraw(self.id));
        }
    }
}

/// Whether the job's task is being dropped only because its loop is. Such a job must still run.
fn outlives_task(core: &Core, job: Key) -> bool {
    let jobs = core.existing_local::<Jobs>().filter(|_| core.presence() == Presence::Closing);
    let task = jobs.and_then(|jobs| jobs.records.peek(job, |record| record.task.get())?);
    task.is_some_and(|task| core.tasks().is_live_future(task))
}

/// Has the loop go on asking for a thread that the system has refused.
pub fn retry_if_refused(remote: &Remote, threads: Threads) {
    if threads == Threads::Refused {
        send::command(remote, |core| {
            if !core.local::<Jobs>().is_retrying.replace(true) {
                spawn_at(Priority::Control, retry_refused_threads());
            }
        });
    }
}

async fn retry_refused_threads() {
    let is_virtual = context::current(|core| core.clock().as_virtual().is_some());
    while pool::grow() {
        // A sleep would never end on virtual time, which waits for the job that lacks a thread.
        if is_virtual { yield_now().await } else { sleep(RETRY_DELAY).await }
    }
    context::current(|core| core.local::<Jobs>().is_retrying.set(false));
}

/// Dropping this tells the loop that a job has ended, or will never start.
struct End {
    remote: Arc<Remote>,
    /// An offloaded future has none, since it may be waiting like any task.
    _sender: Option<SenderToken>,
    key: Key,
}

impl Drop for End {
    fn drop(&mut self) {
        let key = self.key;
        send::command(&self.remote, move |core| {
            let record = core.existing_local::<Jobs>().and_then(|jobs| jobs.records.remove(key));
            // The job's task runs out of turn, so that whoever awaits it is queued now.
            if let Some(task) = record.and_then(|record| record.task.get()) {
                lifecycle::poll_now(core, task);
            }
        });
    }
}

/// The jobs of one loop that have not ended.
#[derive(Default)]
struct Jobs {
    records: Registry<Record>,
    is_retrying: Cell<bool>,
}

struct Record {
    holds: Cell<Option<Holds>>,
    /// The task that stands for the job, if it has a `JoinHandle`.
    task: Cell<Option<TaskId>>,
}

impl Local for Jobs {
    fn new(_: &Core) -> Self {
        Jobs::default()
    }

    fn release(&self, core: &Core) {
        let mut jobs = AwaitedJobs::of(core.id());
        jobs.abort();
        shutdown::wait_for(core, move || jobs.awaited());
    }
}

/// Keeps `run` going, and virtual time from jumping unless a seed has yet to start the job.
pub struct Holds {
    _liveness: Hold,
    _clock: Option<Hold>,
}

fn holds(core: &Core) -> Holds {
    let purpose = ("a blocking job", core.running().task().map(|task| core.tasks().location(task)));
    let _clock = (!jobs::is_seeded(core)).then(|| core.clock_holds().hold(purpose));
    Holds { _liveness: core.liveness().hold(purpose), _clock }
}

pub(super) fn set_task(core: &Core, job: Key, task: TaskId) {
    core.local::<Jobs>().records.peek(job, |record| record.task.set(Some(task)));
}

pub(super) fn set_keep_alive(core: &Core, job: Key, keeps_alive: bool) {
    let holds = keeps_alive.then(|| holds(core));
    core.local::<Jobs>().records.peek(job, |record| record.holds.set(holds));
}
