//! One job: what it holds of its loop, and how its outcome gets back.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use super::pool::{self, Staffing, Ticket};
use crate::core::callbacks::{Key, Registry};
use crate::core::errors::{Caught, catch};
use crate::core::holds::Hold;
use crate::core::scheduling::current;
use crate::core::tasks::{TaskId, lifecycle};
use crate::core::threads::{Remote, send};
use crate::core::{Core, Local, Presence, context};
use crate::ground::priority::Priority;
use crate::task::{spawn_at, yield_now};
use crate::time::sleep;

/// How long to wait after the system has refused a thread.
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// Work on the pool, as a future of its output. Dropping it aborts the job.
pub struct Job<T> {
    reply: Arc<Reply<T>>,
    /// Its place in the pool's line, if no thread was to be had for it at once.
    pub(super) ticket: Option<Arc<Mutex<Ticket>>>,
    pub(super) key: Key,
}

type Outcome<T> = Result<T, Caught>;

struct Reply<T> {
    outcome: Mutex<(Option<Outcome<T>>, Option<Waker>)>,
    is_aborted: AtomicBool,
}

trait Abortable {
    fn is_aborted(&self) -> bool;
}

impl<T> Abortable for Reply<T> {
    fn is_aborted(&self) -> bool {
        self.is_aborted.load(Ordering::Relaxed)
    }
}

thread_local! {
    static RUNNING: RefCell<Option<Arc<dyn Abortable>>> = const { RefCell::new(None) };
}

/// Within a blocking job, whether its result is no longer wanted: its handle has been aborted, or
/// its loop dropped. A long job should ask now and then, and return early.
///
/// A job whose handle was merely dropped is still wanted. Outside any job this is false.
pub fn is_aborted() -> bool {
    RUNNING.with_borrow(|job| job.as_ref().is_some_and(|job| job.is_aborted()))
}

impl<T: Send + 'static> Job<T> {
    /// Submits `f` at the priority of the running code.
    pub fn start(core: &Core, f: impl FnOnce() -> T + Send + 'static) -> Job<T> {
        Job::start_with(core, f, ())
    }

    /// `guard` is dropped once the output has been handed over, or dropped for want of a taker.
    pub fn start_with(
        core: &Core,
        f: impl FnOnce() -> T + Send + 'static,
        guard: impl Send + 'static,
    ) -> Job<T> {
        let (here, jobs) = (Location::caller(), core.local::<Jobs>());
        let record = Record { holds: Some(holds(core)).into(), task: Cell::new(None) };
        let key = jobs.records.insert(here, record);
        let end = End { remote: core.remote().clone(), key };
        let reply = Arc::new(Reply { outcome: Mutex::default(), is_aborted: false.into() });
        let theirs = reply.clone();
        let work = move || {
            RUNNING.set(Some(theirs.clone()));
            let outcome = catch(here, f);
            RUNNING.set(None);
            // Waking, and dropping an outcome that nobody wants, are the user's code too.
            let _ = catch(here, move || {
                let (_, waker) =
                    std::mem::replace(&mut *theirs.outcome.lock(), (Some(outcome), None));
                waker.into_iter().for_each(Waker::wake);
            });
            // After the wake, so that the loop never sees neither a job nor a task.
            drop((guard, end));
        };
        let (ticket, staffing) = pool::submit(current::priority(core), Box::new(work));
        if staffing == Staffing::Refused && !jobs.is_retrying.replace(true) {
            spawn_at(Priority::Control, retry_until_staffed());
        }
        let ticket = (staffing != Staffing::Enough).then(|| Arc::new(Mutex::new(ticket)));
        Job { reply, ticket, key }
    }
}

impl<T> Job<T> {
    /// Lets the job start even if this is dropped first.
    pub fn never_withdrawn(mut self) -> Job<T> {
        self.ticket = None;
        self
    }

    /// The output, if the job has ended. Its panic goes on from here.
    pub(super) fn poll_with(&self, waker: Option<Waker>) -> Poll<T> {
        let (outcome, _old) = std::mem::replace(&mut *self.reply.outcome.lock(), (None, waker));
        match outcome {
            Some(outcome) => Poll::Ready(outcome.unwrap_or_else(|caught| caught.resume())),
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
        self.reply.is_aborted.store(true, Ordering::Relaxed);
        // A loop's end aborts nothing that was detached, so such a job must still get its turn.
        let is_closing = |core: &Core| core.presence() == Presence::Closing;
        let ticket = self.ticket.take().map(|ticket| *ticket.lock());
        if !context::try_with(|core| core.is_some_and(is_closing)) {
            drop(ticket.and_then(pool::withdraw));
        }
    }
}

async fn retry_until_staffed() {
    let is_virtual = context::current(|core| core.clock().as_virtual().is_some());
    while pool::staff() == Staffing::Refused {
        // Virtual time waits for the very job that waits for this.
        if is_virtual { yield_now().await } else { sleep(RETRY_DELAY).await }
    }
    context::current(|core| core.local::<Jobs>().is_retrying.set(false));
}

/// Tells the loop that a job has ended, or will never start.
struct End {
    remote: Arc<Remote>,
    key: Key,
}

impl Drop for End {
    fn drop(&mut self) {
        let key = self.key;
        send::command(&self.remote, move |core| {
            let record = core.local::<Jobs>().records.remove(key);
            // Out of turn, so that whoever awaits the task is queued now, at its own priority.
            record
                .and_then(|record| record.task.get())
                .inspect(|&task| lifecycle::poll_now(core, task));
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
    holds: Cell<Option<[Hold; 2]>>,
    /// The task that stands for the job, if it has a `JoinHandle`.
    task: Cell<Option<TaskId>>,
}

impl Local for Jobs {
    fn new(_: &Core) -> Self {
        Jobs::default()
    }
}

fn holds(core: &Core) -> [Hold; 2] {
    let purpose = ("a blocking job", core.running().task().map(|task| core.tasks().location(task)));
    [core.liveness(), core.lookout().clock_holds()].map(|holds| holds.hold(purpose))
}

pub(super) fn set_task(core: &Core, job: Key, task: TaskId) {
    core.local::<Jobs>().records.peek(job, |record| record.task.set(Some(task)));
}

pub(super) fn set_keep_alive(core: &Core, job: Key, keeps_alive: bool) {
    let holds = keeps_alive.then(|| holds(core));
    core.local::<Jobs>().records.peek(job, |record| record.holds.set(holds));
}
