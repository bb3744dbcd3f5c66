//! One offloaded future. Each of its wakes becomes a job on the pool, which polls it.

use std::cell::Cell;
use std::mem::{replace, take};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use crate::blocking::job::Completion;
use crate::blocking::pool::{Class, OFFLOAD, Work};
use crate::blocking::status::Status;
use crate::core::Core;
use crate::performance::{Monitor, OffloadedPoll};
use crate::remote::{OffLoop, send};
use crate::sched::priority::Priority;
use crate::task::{TaskId, supervision};
use crate::util::instant::Instant;
use crate::util::virtual_clock::{Step, VirtualClock};
use crate::virtual_time;

/// How long a future keeps its thread from others, if it asks. It is also how long diagnostics may
/// wait for the polls of a future that keeps waking itself, which spares the loop a wake for each poll.
pub const SLICE: Duration = Duration::from_millis(5);

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

struct Task<T> {
    state: Mutex<State<T>>,
    status: Arc<Status>,
    /// On virtual time, the future's own clock. It catches up with the loop's at each poll, and
    /// creeps ahead of that if the future spins on it.
    clock: Mutex<VirtualClock>,
}

struct State<T> {
    phase: Phase,
    /// `None` during a poll, and at the end.
    body: Option<Body<T>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    Queued,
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

/// When a future was woken, on its loop's clock.
#[derive(Clone, Copy)]
enum WakeTime {
    Real(Instant),
    Virtual(Instant),
}

/// Attached to the loop's task for the future, so that both end together.
struct CancelOnDrop<T: Send + 'static>(Arc<Task<T>>);

pub fn start<T: Send + 'static>(
    core: &Core,
    loop_task: TaskId,
    completion: Completion<T>,
    future: BoxFuture<T>,
) {
    let status = completion.status().clone();
    let clock = Mutex::new(VirtualClock::starting_at(Instant::ZERO));
    let body = Some(Body { future, completion, unreported: Vec::new() });
    let state = Mutex::new(State { phase: Phase::Waiting, body });
    let task = Arc::new(Task { state, status, clock });
    core.tasks().attach(loop_task, CancelOnDrop(task.clone()));
    task.wake();
}

impl<T: Send + 'static> Wake for Task<T> {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        match state.phase {
            Phase::Waiting => state.phase = Phase::Queued,
            Phase::Running => return state.phase = Phase::RunningAndWoken,
            Phase::Queued | Phase::RunningAndWoken | Phase::Ended => return,
        }
        drop(state);
        if !self.status.remote.is_virtual() {
            return self.status.submit(self.work(WakeTime::Real(self.status.remote.now())));
        }
        // Only the loop can read its clock, and keep it from jumping until the poll has ended.
        send::now_or_soon(self.status.remote.id(), move |core| {
            let time = match core.clock().as_virtual() {
                Some(clock) => WakeTime::Virtual(clock.now()),
                None => WakeTime::Real(core.clock().now()),
            };
            virtual_time::jobs::submit(core, self.status.clone(), self.work(time));
        });
    }
}

impl<T: Send + 'static> Task<T> {
    fn work(self: &Arc<Self>, woken: WakeTime) -> Work {
        let task = self.clone();
        Box::new(move |class| task.run(class, woken))
    }

    /// Polls the future, and goes on doing so while it wakes itself and nothing else needs the thread.
    fn run(self: &Arc<Self>, class: Class, woken: WakeTime) {
        let (WakeTime::Real(mut ready_at) | WakeTime::Virtual(mut ready_at)) = woken;
        let is_virtual = matches!(woken, WakeTime::Virtual(_));
        let (status, priority) = (&self.status, self.status.priority());
        let mut state = self.state.lock();
        // The future may have been raised, or the clock paused or resumed, since the job was made.
        let is_raised = class == Class::Lowered && Class::of(priority) != class;
        if (is_raised || is_virtual != status.remote.is_virtual()) && state.body.is_some() {
            state.phase = Phase::Waiting;
            drop(state);
            return self.clone().wake();
        }
        let Some(mut body) = state.body.take() else { return };
        state.phase = Phase::Running;
        drop(state);
        if is_virtual {
            let clock = self.clock.lock();
            clock.jump_to(ready_at);
            clock.step(Step::EndOfTask);
        }
        let off_loop = Rc::new(self.off_loop(priority, woken));
        let _entered = off_loop.clone().enter();
        let waker = Waker::from(self.clone());
        let virtual_now = is_virtual.then_some(ready_at);
        let now = || virtual_now.unwrap_or_else(|| status.remote.now());
        loop {
            let start = now();
            let poll = || body.future.as_mut().poll(&mut Context::from_waker(&waker));
            #[cfg(feature = "tokio")]
            let poll = || crate::blocking::tokio::with_budget(poll);
            off_loop.operations.set(0);
            let polled = status.run(class, poll);
            let end = now();
            if is_virtual || status.remote.times_posts() {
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
            if outcome.is_some() || !is_woken || !is_recent || is_virtual {
                self.report(take(&mut body.unreported));
            }
            let may_stay = is_woken && !is_virtual && !OFFLOAD.get().has_queue();
            let mut state = self.state.lock();
            if outcome.is_some() || state.phase == Phase::Ended {
                state.phase = Phase::Ended;
                drop(state);
                let Body { future, completion, .. } = body;
                status.report(status.run(class, || drop(future)));
                return outcome.map_or((), |outcome| completion.finish(outcome));
            }
            if may_stay && status.priority() == priority && !status.remote.is_virtual() {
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

    fn off_loop(self: &Arc<Self>, priority: Priority, woken: WakeTime) -> OffLoop {
        let read_clock = |task: Arc<Self>| Box::new(move || task.clock.lock().query()) as _;
        let (task, slice_end) = (self.clone(), Cell::new(Instant::real_now() + SLICE));
        OffLoop {
            remote: self.status.remote.clone(),
            task: self.status.task.get().copied(),
            priority,
            virtual_now: matches!(woken, WakeTime::Virtual(_)).then(|| read_clock(self.clone())),
            should_yield: Box::new(move || task.should_yield(priority, &slice_end)),
            operations: Cell::new(0),
        }
    }

    /// Whether a poll that began at `priority` should end. If not, a spent slice is renewed.
    fn should_yield(&self, priority: Priority, slice_end: &Cell<Instant>) -> bool {
        if self.status.remote.is_virtual() {
            self.clock.lock().step(Step::WithinTask);
        }
        let now = Instant::real_now();
        // The pool cannot see the futures that a supervisor holds back.
        let is_alone = || !OFFLOAD.get().has_queue() && !supervision::is_active();
        if now >= slice_end.get() && is_alone() && self.status.priority() == priority {
            slice_end.set(now + SLICE);
        }
        now >= slice_end.get() || self.status.is_aborted()
    }

    fn report(&self, polls: Vec<OffloadedPoll>) {
        let (remote, location) = (&self.status.remote, self.status.location);
        if !polls.is_empty() {
            send::command(remote, move |core| Monitor::offloaded(core, location, &polls));
        }
    }
}

impl<T: Send + 'static> Drop for CancelOnDrop<T> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.phase = Phase::Ended;
        let _body = state.body.take();
        drop(state);
    }
}
