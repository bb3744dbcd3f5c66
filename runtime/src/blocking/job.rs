//! One job: what it holds of its loop, and how its outcome gets back.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use super::pool::{self, Work};
use super::status::{AwaitedJobs, JobId, JobKind, Status};
use crate::core::errors::{Caught, Unreported, catch};
use crate::core::keep_alive::{Hold, Purpose};
use crate::core::{Core, Local, Location, Presence, context, shutdown};
use crate::reactor::ThreadContext;
use crate::remote::{OffLoop, Remote, SenderToken, send};
use crate::sched::current;
use crate::sched::priority::Priority;
use crate::task::lifecycle;
use crate::task::start::{spawn_at, yield_now};
use crate::time::sleep;
use crate::virtual_time;

/// How long to wait after the system has refused a thread.
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// Work on the pool, as a future of its output. Dropping it aborts the job, unless that is a write.
pub struct Job<T> {
    reply: Arc<Reply<T>>,
    status: Arc<Status>,
}

/// The job's outcome once it has one, and until then the waker of whoever waits for it.
type Reply<T> = Mutex<(Option<Result<T, Unreported<Caught>>>, Option<Waker>)>;

impl<T: Send + 'static> Job<T> {
    /// Submits `f` at the priority of the running code, which may be offloaded.
    #[track_caller]
    pub fn start(kind: JobKind, f: impl FnOnce() -> T + Send + 'static) -> Job<T> {
        let location = std::panic::Location::caller();
        context::try_with(|core| {
            let Some(core) = core else { return Job::start_off_loop(kind, location, f) };
            let (job, completion) = Job::new(core, kind, current::priority(core), location);
            completion.call_on_pool(core, f);
            job
        })
    }

    /// On real time the job does not wait for the loop, which only has to count it.
    fn start_off_loop(
        kind: JobKind,
        location: Location,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Job<T> {
        let OffLoop { remote, priority, virtual_now, .. } =
            &*OffLoop::expect("a file or name operation");
        let status = Status::new(remote.clone(), kind, *priority, location, Default::default());
        let (job, completion) = Job::of(status.clone());
        send::command(remote, move |core| add_holds(core, &status));
        match virtual_now {
            Some(_) => _ = send::command(remote, |core| completion.call_on_pool(core, f)),
            None => job.status.submit(completion.into_work(f)),
        }
        job
    }

    /// A job that lasts until its completion is finished or dropped.
    pub(super) fn new(
        core: &Core,
        kind: JobKind,
        priority: Priority,
        location: Location,
    ) -> (Job<T>, Completion<T>) {
        virtual_time::follow_pause(core);
        let contexts = core.local::<Jobs>().contexts(core, kind);
        let status = Status::new(core.remote().clone(), kind, priority, location, contexts);
        add_holds(core, &status);
        Job::of(status)
    }

    fn of(status: Arc<Status>) -> (Job<T>, Completion<T>) {
        let _sender = (status.kind != JobKind::Future).then(|| status.remote.sender_token());
        let (reply, end) = (Arc::<Reply<T>>::default(), End { status: status.clone(), _sender });
        (Job { reply: reply.clone(), status }, Completion { reply, end })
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
        let status = &self.status;
        if status.kind == JobKind::Write || status.has_ended() {
            return;
        }
        status.abort();
        // A job must still run if its task is being dropped only because its loop is.
        let outlives_task = |core: &Core| {
            core.presence() == Presence::Closing
                && status.task.get().is_some_and(|&task| core.tasks().is_live_future(task))
        };
        if !context::try_with(|core| core.is_some_and(outlives_task)) {
            drop(status.pool().withdraw(status.id));
        }
    }
}

/// The side of a job that goes to the pool.
pub struct Completion<T> {
    reply: Arc<Reply<T>>,
    end: End,
}

impl<T: Send + 'static> Completion<T> {
    pub fn status(&self) -> &Arc<Status> {
        &self.end.status
    }

    /// Makes `f` the job's whole work.
    pub(super) fn call_on_pool(self, core: &Core, f: impl FnOnce() -> T + Send + 'static) {
        let (status, work) = (self.status().clone(), self.into_work(f));
        match core.clock().as_virtual() {
            Some(_) => virtual_time::jobs::submit(core, status, work),
            None => status.submit(work),
        }
    }

    fn into_work(self, f: impl FnOnce() -> T + Send + 'static) -> Work {
        Box::new(move |class| {
            let outcome = self.status().run(class, f);
            self.finish(outcome);
        })
    }

    /// The job ends after the wake, so that the loop always sees either a job or a task.
    pub fn finish(self, outcome: Result<T, Caught>) {
        let (reply, status) = (self.reply, &self.end.status);
        let outcome = outcome.map_err(|caught| Unreported::new(status.remote.id(), caught));
        // Waking, and dropping an output that nobody wants, run the user's code too.
        status.report(catch(status.location, move || {
            let (_, waker) = std::mem::replace(&mut *reply.lock(), (Some(outcome), None));
            if let Some(waker) = waker {
                waker.wake();
            }
        }));
    }
}

/// Dropping this tells the loop that a job has ended, or will never start.
struct End {
    status: Arc<Status>,
    /// Tells deadlock detection that the job may yet wake the loop. An offloaded future has none,
    /// since it may be stuck like any task.
    _sender: Option<SenderToken>,
}

impl Drop for End {
    fn drop(&mut self) {
        let (id, task) = (self.status.id, self.status.task.get().copied());
        send::command(&self.status.remote, move |core| {
            if let Some(jobs) = core.existing_local::<Jobs>() {
                jobs.holds.borrow_mut().remove(&id);
            }
            // The job's task runs out of turn, so that whoever awaits it is queued now.
            if let Some(task) = task {
                lifecycle::poll_now(core, task);
            }
        });
        self.status.end();
    }
}

/// If the system has refused a thread, starts a task that asks again until it gets one.
pub(super) fn retry_if_refused(remote: &Remote, submitted: io::Result<()>) {
    if submitted.is_err() {
        send::command(remote, |core| {
            if !core.local::<Jobs>().is_retrying.replace(true) {
                spawn_at(Priority::Control, retry_refused_threads());
            }
        });
    }
}

async fn retry_refused_threads() {
    let is_virtual = context::current(|core| core.clock().as_virtual().is_some());
    while pool::grow().is_err() {
        // A sleep would never end on virtual time, which waits for the job that lacks a thread.
        if is_virtual { yield_now().await } else { sleep(RETRY_DELAY).await }
    }
    context::current(|core| core.local::<Jobs>().is_retrying.set(false));
}

/// What a loop keeps for its jobs.
struct Jobs {
    /// Each job that has not ended has an entry.
    holds: RefCell<BTreeMap<JobId, Holds>>,
    is_retrying: Cell<bool>,
    /// The context of the loop's own driver, and those of the pools, by class.
    own_context: ThreadContext,
    pool_contexts: [ThreadContext; 2],
}

impl Jobs {
    /// tokio starts its blocking threads from the thread that needs one. A lowered job therefore gets a
    /// runtime of its own class, or urgent work would later run on a thread that it had started.
    fn contexts(&self, core: &Core, kind: JobKind) -> [ThreadContext; 2] {
        let (own, [ordinary, lowered]) = (&self.own_context, &self.pool_contexts);
        let contexts = match kind {
            // Only the loop's own runtime follows a virtual clock.
            _ if core.clock().as_virtual().is_some() => [own, own],
            JobKind::Read | JobKind::Write => [own, own],
            JobKind::Call => [own, lowered],
            JobKind::Future => [ordinary, lowered],
        };
        contexts.map(ThreadContext::clone)
    }
}

impl Local for Jobs {
    fn new(core: &Core) -> Self {
        let own_context = core.parker().thread_context();
        #[cfg(feature = "tokio")]
        let pool_contexts = super::tokio::contexts(core);
        #[cfg(not(feature = "tokio"))]
        let pool_contexts = [own_context.clone(), own_context.clone()];
        Jobs { holds: RefCell::default(), is_retrying: false.into(), own_context, pool_contexts }
    }

    fn release(&self, core: &Core) {
        let mut jobs = AwaitedJobs::abort(core.id(), |_| true);
        shutdown::wait_for(core, move || jobs.awaited());
    }
}

/// Unless a job is a daemon, it keeps `run` going, and virtual time from jumping while it is on the pool.
struct Holds {
    purpose: Purpose,
    /// How often the job has gone to the pool, less how often it has come back. An offloaded future
    /// counts its polls only on virtual time.
    runs: isize,
    _held: [Option<Hold>; 2],
}

impl Holds {
    fn update(&mut self, core: &Core, job: &Status) {
        // An offloaded future's task keeps `run` going for it.
        let counts =
            [(core.liveness(), job.kind != JobKind::Future), (core.clock_holds(), self.runs > 0)];
        self._held = counts
            .map(|(count, is_due)| (is_due && !job.is_daemon()).then(|| count.hold(self.purpose)));
    }
}

fn add_holds(core: &Core, job: &Status) {
    let starter = core.running().task().map(|task| core.tasks().location(task));
    // A call on real time goes to the pool at once, and holds the clock if that is paused later.
    let runs = isize::from(job.kind != JobKind::Future && core.clock().as_virtual().is_none());
    let holds = Holds { purpose: ("a blocking job", starter), runs, _held: [None, None] };
    core.local::<Jobs>().holds.borrow_mut().entry(job.id).or_insert(holds).update(core, job);
}

/// Adds to the job's runs, and brings its holds up to date. It does nothing once the job has ended.
pub fn update_holds(core: &Core, job: &Status, runs: isize) {
    if let Some(jobs) = core.existing_local::<Jobs>()
        && let Some(holds) = jobs.holds.borrow_mut().get_mut(&job.id)
    {
        holds.runs += runs;
        holds.update(core, job);
    }
}
