//! One offloaded future. Each of its wakes becomes a job on the pool, which polls it.

use std::cell::Cell;
use std::mem::{replace, take};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use crate::blocking::job::{self, Completion, Job};
use crate::blocking::pool::{Class, JobId, OFFLOAD};
use crate::blocking::spawn::Spawner;
use crate::blocking::status::{JobKind, Status};
use crate::core::Location;
use crate::core::errors::catch;
use crate::performance::{Monitor, OffloadedPoll, WaitReason, Waits};
use crate::reactor::ThreadContext;
use crate::remote::{OffLoop, Remote, send};
use crate::sched::notify;
use crate::sched::priority::Priority;
use crate::task::{OnKeepAlive, TaskId, supervision};
use crate::time::ClockHold;
use crate::util::instant::Instant;
use crate::virtual_time::jobs;

/// How long a future keeps its thread from others, if it asks. It is also how long diagnostics may
/// wait to hear of a future that keeps waking itself, which spares the loop a wake for each poll.
const SLICE: Duration = Duration::from_millis(5);

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

struct Task<T> {
    state: Mutex<State<T>>,
    status: Arc<Status>,
    remote: Arc<Remote>,
    /// The loop's task that the `JoinHandle` names. Its priority is the future's.
    stand_in: TaskId,
    location: Location,
    is_virtual: bool,
    /// By the class of the thread.
    contexts: [ThreadContext; 2],
}

struct State<T> {
    phase: Phase,
    priority: Priority,
    /// `None` during a poll, and at the end.
    body: Option<Body<T>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    Queued(JobId),
    Running,
    RunningAndWoken,
    Ended,
}

/// The future is dropped first, so that the job ends only once that is gone.
struct Body<T> {
    future: BoxFuture<T>,
    completion: Completion<T>,
    unreported: Vec<OffloadedPoll>,
}

/// Attached to the stand-in, so that the future ends with it.
struct CancelOnDrop<T: Send + 'static>(Arc<Task<T>>);

pub fn start<T: Send + 'static>(spawner: Spawner<'_>, future: BoxFuture<T>) -> Job<T> {
    let Spawner { core, task: stand_in, priority, location } = spawner;
    let (job, completion) = Job::new(core, location, JobKind::User, None);
    let body = Some(Body { future, completion, unreported: Vec::new() });
    #[cfg(feature = "tokio")]
    let contexts = crate::blocking::tokio::contexts(core);
    #[cfg(not(feature = "tokio"))]
    let contexts = [(); 2].map(|()| core.parker().thread_context());
    let task = Arc::new(Task {
        state: Mutex::new(State { phase: Phase::Waiting, priority, body }),
        status: job.status.clone(),
        remote: core.remote().clone(),
        stand_in,
        location,
        is_virtual: core.clock().as_virtual().is_some(),
        contexts,
    });
    let (tasks, status, observed) = (core.tasks(), job.status.clone(), task.clone());
    tasks.attach(stand_in, CancelOnDrop(task.clone()));
    tasks.attach(stand_in, OnKeepAlive(Rc::new(move |_, on| status.set_delays_exit(on))));
    tasks.attach(stand_in, Waits(Rc::new(|| Some(WaitReason::Offloaded))));
    notify::observe(core, stand_in, move |core, _| {
        observed.set_priority(core.tasks().priority(stand_in).unwrap_or_default());
    });
    task.wake();
    job
}

impl<T: Send + 'static> Wake for Task<T> {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        match state.phase {
            Phase::Waiting => {}
            Phase::Running => return state.phase = Phase::RunningAndWoken,
            Phase::Queued(_) | Phase::RunningAndWoken | Phase::Ended => return,
        }
        let id = JobId::next();
        state.phase = Phase::Queued(id);
        drop(state);
        if !self.is_virtual {
            return self.submit(id, Instant::real_now(), ());
        }
        // Only the loop can read its clock, and keep it from jumping until the poll has ended.
        send::now_or_soon(self.remote.id(), move |core| {
            if jobs::is_seeded(core) {
                let (status, location, now) =
                    (self.status.clone(), self.location, core.clock().now());
                let submit = move |running| self.submit(id, now, running);
                return jobs::start_when_due(core, status, location, submit);
            }
            let hold = self.status.delays_exit().then(|| ClockHold::new(core, self.location));
            self.submit(id, core.clock().now(), hold);
        });
    }
}

impl<T: Send + 'static> Task<T> {
    fn priority(&self) -> Priority {
        self.state.lock().priority
    }

    fn set_priority(&self, priority: Priority) {
        let mut state = self.state.lock();
        let (old, phase) = (replace(&mut state.priority, priority), state.phase);
        drop(state);
        if let Phase::Queued(id) = phase
            && old != priority
        {
            job::retry_if_refused(&self.remote, OFFLOAD.get().set_priority(id, priority));
        }
    }

    fn submit(self: &Arc<Self>, id: JobId, ready_at: Instant, hold: impl Send + 'static) {
        let (priority, task) = (self.priority(), self.clone());
        let work = move |class| {
            task.run(class, ready_at);
            drop(hold);
        };
        let mut threads = OFFLOAD.get().submit(id, priority, Box::new(work));
        // A change that came meanwhile found no job to move.
        if self.priority() != priority {
            threads = OFFLOAD.get().set_priority(id, self.priority());
        }
        job::retry_if_refused(&self.remote, threads);
    }

    /// Polls the future, and goes on doing so while it wakes itself and nothing else needs the thread.
    fn run(self: &Arc<Self>, class: Class, mut ready_at: Instant) {
        let mut state = self.state.lock();
        // The future may have been raised since this thread took its job.
        if class == Class::Lowered && Class::of(state.priority) != class && state.body.is_some() {
            state.phase = Phase::Waiting;
            drop(state);
            return self.clone().wake();
        }
        let Some(mut body) = state.body.take() else { return };
        let (priority, waker) = (state.priority, Waker::from(self.clone()));
        state.phase = Phase::Running;
        drop(state);
        let _entered = (self.off_loop(priority, ready_at).enter(), self.status.enter());
        let (context, virtual_now) =
            (&self.contexts[class as usize], self.is_virtual.then_some(ready_at));
        let now = || virtual_now.unwrap_or_else(Instant::real_now);
        loop {
            let start = now();
            let poll = || body.future.as_mut().poll(&mut Context::from_waker(&waker));
            let polled = catch(self.location, || context.enter(poll));
            let end = now();
            if self.is_virtual || self.remote.times_posts() {
                body.unreported.push(OffloadedPoll { priority, ready_at, times: [start, end] });
            }
            ready_at = end;
            let outcome = match polled {
                Ok(Poll::Ready(output)) => Some(Ok(output)),
                Err(caught) => Some(Err(caught)),
                Ok(Poll::Pending) => None,
            };
            let is_woken = self.state.lock().phase == Phase::RunningAndWoken;
            let is_recent = body.unreported.first().is_some_and(|poll| end - poll.times[0] < SLICE);
            if outcome.is_some() || !is_woken || !is_recent || self.is_virtual {
                self.report(take(&mut body.unreported));
            }
            let may_stay = is_woken && !self.is_virtual && !OFFLOAD.get().has_queue();
            let mut state = self.state.lock();
            if outcome.is_some() || state.phase == Phase::Ended {
                state.phase = Phase::Ended;
                drop(state);
                let Body { future, completion, .. } = body;
                job::isolate(self.remote.id(), self.location, || context.enter(|| drop(future)));
                return outcome.map_or((), |outcome| completion.finish(outcome));
            }
            if may_stay && state.priority == priority {
                state.phase = Phase::Running;
                continue;
            }
            state.body = Some(body);
            let phase = replace(&mut state.phase, Phase::Waiting);
            drop(state);
            if phase == Phase::RunningAndWoken {
                waker.wake();
            }
            return;
        }
    }

    fn off_loop(self: &Arc<Self>, priority: Priority, ready_at: Instant) -> OffLoop {
        let (task, slice_end) = (self.clone(), Cell::new(Instant::real_now() + SLICE));
        let should_yield = move || {
            let now = Instant::real_now();
            // The pool cannot see the futures that a supervisor holds back.
            let is_alone = || !OFFLOAD.get().has_queue() && !supervision::is_active();
            if now >= slice_end.get() && is_alone() && task.priority() == priority {
                slice_end.set(now + SLICE);
            }
            now >= slice_end.get() || task.status.is_aborted()
        };
        OffLoop {
            remote: self.remote.clone(),
            task: Some(self.stand_in),
            priority,
            virtual_now: self.is_virtual.then_some(ready_at),
            should_yield: Box::new(should_yield),
        }
    }

    fn report(&self, polls: Vec<OffloadedPoll>) {
        let location = self.location;
        if !polls.is_empty() {
            send::command(&self.remote, move |core| Monitor::offloaded(core, location, &polls));
        }
    }
}

impl<T: Send + 'static> Drop for CancelOnDrop<T> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let (phase, _body) = (replace(&mut state.phase, Phase::Ended), state.body.take());
        drop(state);
        if let Phase::Queued(id) = phase {
            drop(OFFLOAD.get().withdraw(id));
        }
    }
}
