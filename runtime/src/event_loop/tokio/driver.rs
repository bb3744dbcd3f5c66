//! When tokio gets a round, and how the loop sleeps in it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::{Builder, EnterGuard, Handle, RuntimeMetrics};

use super::accounting::{Account, Accounting};
use super::blocking_threads::BlockingThreads;
use super::bridge::Bridge;
use super::clock::{self, SharedClock};
use super::rounds::{self, Rounds};
use super::task_context::{self, TaskContext};
use crate::core::probe::{Note, TaskInfo};
use crate::core::shutdown::{self, Awaited};
use crate::core::{Core, Local, Location, Presence, context};
use crate::event_loop::pacing::FrameSchedule;
use crate::event_loop::turn;
use crate::reactor::{Driver, Slice, ThreadContext, intake};
use crate::sched::priority::Priority;
use crate::sched::selector::PriorityMask;
use crate::sched::{Link, Placement, Scope, checkpoint, run};
use crate::task::{Kind, TaskId, cell, spawn, wake};
use crate::util::instant::Instant;

/// `should_yield` cannot see tokio's sockets, so a slice is as long as the time between their polls.
pub const SLICE: Duration = POLL_INTERVAL;
const POLL_INTERVAL: Duration = Duration::from_micros(50);

/// How long a poll may be put off if it cannot wake anything that would run next.
const LONGEST_POLL_DELAY: Duration = Duration::from_micros(450);

/// Each round ends in a system call, which this many tasks share. Virtual time has no such cost.
const SLOTS: u32 = 4;
const VIRTUAL_SLOTS: u32 = 2;

/// tokio's own runtime runs up to this many tasks before `yield_now` returns in `main`.
const TASKS_PER_YIELD: u32 = 61;

/// Polling tokio's sockets runs some of its tasks. While those tasks wait their turn, the next poll
/// comes after this multiple of the last round's duration, and no sooner than the least wait.
const WAIT_PER_ROUND: u32 = 20;
const LEAST_WAIT: Duration = Duration::from_millis(1);

/// For this long after tokio has woken an urgent task of the loop, the multiple is one.
const URGENT_PERIOD: Duration = Duration::from_secs(10);

/// A host is asked for a turn after the time for which tokio has been quiet, divided by this.
const QUIET_DIVISOR: u32 = 8;
const LONGEST_WAIT_IN_HOST: Duration = Duration::from_millis(32);

const INSIDE_ANOTHER: &str = "a loop cannot drive tokio inside another tokio runtime. Use it in \
    place of `#[tokio::main]`, or on a thread of its own";

thread_local! {
    /// A thread that runs the loop's blocking jobs has tokio's context, but is not inside a runtime.
    static RUNS_JOBS: Cell<bool> = const { Cell::new(false) };
}

fn is_inside_runtime() -> bool {
    Handle::try_current().is_ok() && !RUNS_JOBS.get()
}

#[derive(Clone, Copy)]
pub struct Options {
    pub priority: Priority,
    pub location: Location,
}

/// Whether tokio has tasks to run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Backlog {
    /// The last round was empty.
    Unlikely,
    /// Something has just ended a sleep, and tokio has tasks that it may have woken.
    Likely,
    /// The last round ran tasks, so the round task is queued.
    Known,
}

/// Rounds that the last task of the loop has asked for.
#[derive(Clone, Copy)]
struct Request {
    rounds: u32,
    /// Work above this priority cancels the rounds after the first.
    priority: Priority,
    /// The priority whose share pays for the rounds, if any.
    share: Option<Priority>,
}

pub struct Tokio {
    /// This is borrowed during a round, and `None` after shutdown.
    rounds: RefCell<Option<Rounds>>,
    /// This is borrowed while tasks of the loop are polled, and `None` after shutdown.
    task_context: RefCell<Option<TaskContext>>,
    slots: u32,
    bridge: Bridge,
    handle: Handle,
    metrics: RuntimeMetrics,
    blocking_threads: Arc<BlockingThreads>,
    clock: SharedClock,
    /// What diagnostics say of tokio's tasks.
    info: TaskInfo<'static>,
    accounting: Accounting,
    /// The task that waits in the loop's queue for tokio's tasks, and then requests a round.
    round_task: TaskId,
    request: Cell<Option<Request>>,
    backlog: Cell<Backlog>,
    /// How many polls the loop had begun when it last queued the round task.
    queued_at: Cell<u64>,
    next_poll: Cell<Instant>,
    /// The highest priority at which a task of the loop has ever waited, perhaps for tokio.
    highest_waiter: Cell<Priority>,
    urgent_until: Cell<Instant>,
    quiet_since: Cell<Instant>,
    /// The deadline of a sleep, until it is known that no task runs in that sleep.
    sleep_deadline: Cell<Option<Instant>>,
}

/// Ends the runtime after the loop's own tasks, whose destructors may need it.
#[derive(Default)]
struct Owner(RefCell<Option<Rc<Tokio>>>);

impl Local for Owner {
    fn new(_: &Core) -> Self {
        Owner::default()
    }

    fn release(&self, core: &Core) {
        let Some(tokio) = self.0.take() else { return };
        if let (Some(context), Some(rounds)) = (tokio.task_context.take(), tokio.rounds.take()) {
            context.shut_down();
            rounds.shut_down();
        }
        let mut have_ended = tokio.blocking_threads.clone().have_ended();
        shutdown::wait_for(core, move || (!have_ended()).then_some(Awaited::Job));
    }
}

fn with_tokio<R>(f: impl FnOnce(&Tokio, &Core) -> R) -> Option<R> {
    context::current(|core| {
        let tokio = core.local::<Owner>().0.borrow().clone()?;
        Some(f(&tokio, core))
    })
}

impl Tokio {
    pub fn start(core: &Core, Options { priority, location }: Options) -> io::Result<Rc<Tokio>> {
        if is_inside_runtime() {
            return Err(io::Error::other(INSIDE_ANOTHER));
        }
        let mut builder = Builder::new_current_thread();
        let is_virtual = core.clock().as_virtual().is_some();
        if is_virtual {
            // An idle thread looks like a running job, and so delays the report of a deadlock.
            #[cfg(feature = "tokio-test-util")]
            builder.start_paused(true).thread_keep_alive(Duration::from_millis(100));
            #[cfg(not(feature = "tokio-test-util"))]
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "driving tokio on virtual time needs frameloop's feature `tokio-test-util`",
            ));
        }
        let blocking_threads = BlockingThreads::count(&mut builder);
        let slots = if is_virtual { VIRTUAL_SLOTS } else { SLOTS };
        let rounds =
            Rounds::new(builder, slots, || with_tokio(Tokio::before_blocking) == Some(true))?;
        let handle = rounds.handle().clone();
        let _entered = handle.enter();
        let name = Some("tokio");
        let request_round = poll_fn(move |_| {
            with_tokio(|tokio, core| {
                tokio.request(1, priority, core.running().is_on_share().then_some(priority));
            });
            Poll::<()>::Pending
        });
        let placement = Placement { name: name.map(Rc::from), ..Scope::at(priority).into() };
        let body = cell::detached(core, request_round);
        let round_task = spawn::add(core, body, Kind::Future, placement, location);
        core.tasks().set_keep_alive(round_task, false);
        let tokio = Rc::new(Tokio {
            bridge: Bridge::new(core)?,
            task_context: RefCell::new(Some(TaskContext::new()?)),
            rounds: RefCell::new(Some(rounds)),
            slots,
            handle: handle.clone(),
            metrics: handle.metrics(),
            blocking_threads,
            clock: SharedClock::new(core),
            info: TaskInfo { name, ..TaskInfo::new(location, priority, core.now()) },
            accounting: Accounting::default(),
            round_task,
            request: Cell::new(None),
            backlog: Cell::new(Backlog::Unlikely),
            queued_at: Cell::new(0),
            next_poll: Cell::new(Instant::ZERO),
            highest_waiter: Cell::new(Priority::Idle),
            urgent_until: Cell::new(Instant::ZERO),
            quiet_since: Cell::new(core.now()),
            sleep_deadline: Cell::new(None),
        });
        core.local::<Owner>().0.replace(Some(tokio.clone()));
        core.parker().set_driver(tokio.clone());
        core.next_check().check_after_every_task();
        Ok(tokio)
    }

    /// Sets tokio's context for as long as the thread is inside the loop.
    #[track_caller]
    pub fn enter(&self) -> EnterGuard<'_> {
        assert!(!is_inside_runtime(), "frameloop: {INSIDE_ANOTHER}");
        self.handle.enter()
    }

    /// Sets tokio's context for the loop's destructors, unless the thread has destroyed it already.
    pub fn enter_to_shut_down(&self) -> Option<EnterGuard<'_>> {
        let is_gone = Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed());
        (!is_gone).then(|| self.handle.enter())
    }

    /// When a host should give the loop a turn. Only a thread that may run tokio's tasks can wait
    /// for tokio's events, so between turns nothing does.
    pub fn next_poll_in_host(&self, core: &Core) -> Instant {
        // The round task never ends.
        let may_be_awaited = core.is_alive() || core.tasks().unfinished() > 1;
        if !may_be_awaited || core.clock().as_virtual().is_some() {
            return Instant::NEVER;
        }
        let wait = (core.now() - self.quiet_since.get()) / QUIET_DIVISOR;
        core.now() + wait.clamp(LEAST_WAIT, LONGEST_WAIT_IN_HOST)
    }

    /// Turns the loop in the browser's order until `is_over`.
    ///
    /// Entering the task context costs several times what a task switch does. So tasks of one
    /// priority that have waited for a whole turn share one entry, until a round is due.
    pub fn turn_until(&self, core: &Core, schedule: &FrameSchedule, is_over: &dyn Fn() -> bool) {
        while !is_over() {
            let newest = core.tasks().table().selector.last_age();
            turn::turn(core, schedule, Instant::NEVER, &is_over);
            let next = || {
                let has_waited = core.tasks().next_age(turn::mask(core, schedule))? <= newest;
                core.tasks().top_priority().filter(|_| has_waited)
            };
            while let Some(priority) = next() {
                let end = self.end_of_batch(core, priority);
                let may_run = || core.now() < end && !self.has_work() && !is_over();
                if !may_run() {
                    break;
                }
                self.note_waiter(priority);
                self.in_task_context(core, || priority, &mut || {
                    loop {
                        task_context::refunding(|| {
                            run::next_with(core, PriorityMask::AboveIdle, false)
                        });
                        if is_over() {
                            break;
                        }
                        intake::everything(core);
                        if next() != Some(priority) || !may_run() {
                            break;
                        }
                    }
                });
                if !is_over() {
                    intake::driver(core);
                }
            }
        }
    }

    fn note_waiter(&self, priority: Priority) {
        if priority.outranks(self.highest_waiter.get()) {
            self.highest_waiter.set(priority);
        }
    }

    /// Until when tasks of `priority` may run without a round.
    fn end_of_batch(&self, core: &Core, priority: Priority) -> Instant {
        let is_virtual = core.clock().as_virtual().is_some();
        if is_virtual || priority.is_urgent() || self.backlog.get() != Backlog::Unlikely {
            return Instant::ZERO;
        }
        // Whatever else a poll woke would only wait behind the batch.
        let may_be_outranked = self.highest_waiter.get().outranks(priority)
            || core.queues().highest_change().outranks(priority)
            || self.info.priority.outranks(priority) && self.live_tasks() > 0;
        self.next_poll.get() + if may_be_outranked { Duration::ZERO } else { LONGEST_POLL_DELAY }
    }

    /// Calls `poll`. If a task then waits in tokio's `yield_now`, requests rounds at its `priority`.
    fn in_task_context(
        &self,
        core: &Core,
        priority: impl Fn() -> Priority,
        poll: &mut dyn FnMut(),
    ) {
        let task_context = self.task_context.borrow_mut();
        let Some(task_context) = &*task_context else { return poll() };
        if task_context.poll(core, &self.handle, poll) {
            // Other urgent tasks must not wait for a long backlog of tokio's.
            let tasks = if priority().is_urgent() { 1 } else { TASKS_PER_YIELD };
            self.request(tasks.div_ceil(self.slots), priority(), None);
        }
    }

    fn is_in_task_context(&self) -> bool {
        self.task_context.try_borrow().is_err()
    }

    fn request(&self, rounds: u32, priority: Priority, share: Option<Priority>) {
        let rounds = self.request.get().map_or(rounds, |earlier| earlier.rounds.max(rounds));
        let own = self.info.priority;
        let priority = if priority.outranks(own) { priority } else { own };
        self.request.set(Some(Request { rounds, priority, share }));
    }

    fn serve(&self, core: &Core, Request { rounds, priority, share }: Request) {
        for rounds_left in (0..rounds).rev() {
            // A round that is less than half full has emptied tokio's queues.
            if self.step(core, share) < self.slots / 2
                || rounds_left == 0
                || intake::has_more_urgent_than(core, priority, core.now())
            {
                break;
            }
        }
    }

    /// Runs a round that does not block. Returns how many tasks ran.
    fn step(&self, core: &Core, share: Option<Priority>) -> u32 {
        self.run(core, share, Rounds::step)
    }

    /// Runs `round`, which returns how many tasks ran, and plans the next one.
    fn run(&self, core: &Core, share: Option<Priority>, round: impl FnOnce(&Rounds) -> u32) -> u32 {
        self.synchronize_clock();
        let has_urgent = || core.tasks().has_runnable(PriorityMask::Urgent);
        let (started, had_urgent) = (core.now(), has_urgent());
        self.accounting.start(core, Account { task: self.info, share });
        let ran = self.rounds.borrow_mut().as_ref().and_then(|rounds| {
            let round = || core.isolate(self.info.location, || round(rounds));
            core.running().as_driver(Scope::at(self.info.priority), round)
        });
        let (ran, woke_urgent) = (ran.unwrap_or(0), has_urgent() && !had_urgent);
        if ran > 0 {
            checkpoint::perform(core);
            self.accounting.stop(core);
            self.quiet_since.set(core.now());
        } else {
            self.accounting.discard(core);
        }
        if woke_urgent {
            self.urgent_until.set(core.now() + URGENT_PERIOD);
        }
        if ran > 0 {
            self.queue_round(core, core.now() - started);
        } else {
            self.backlog.set(Backlog::Unlikely);
            // Virtual time may stand still, so there a poll is always due.
            let is_virtual = core.clock().as_virtual().is_some();
            self.next_poll.set(if is_virtual { Instant::ZERO } else { core.now() + POLL_INTERVAL });
        }
        self.synchronize_clock();
        ran
    }

    /// Queues the round task, and plans a poll in case that task is kept waiting.
    fn queue_round(&self, core: &Core, last_round: Duration) {
        wake::future(core, self.round_task.waker);
        self.backlog.set(Backlog::Known);
        self.queued_at.set(core.running().polls());
        let multiple = if core.now() < self.urgent_until.get() { 1 } else { WAIT_PER_ROUND };
        self.next_poll.set(core.now() + last_round.saturating_mul(multiple).max(LEAST_WAIT));
    }

    /// Polls tokio's sockets and timers, whether or not it is the turn of its tasks.
    fn poll(&self, core: &Core) {
        if self.backlog.get() == Backlog::Known {
            // One long task must not give tokio two rounds, as the round task may well be next.
            if core.running().polls() <= self.queued_at.get() + 1 && !self.is_outranked(core) {
                return;
            }
            // Half of the slots can be kept from tasks whose turn has not come.
            let padding = if self.metrics.global_queue_depth() == 0 { self.slots / 2 } else { 0 };
            rounds::pad(padding);
            self.run(core, None, |rounds| rounds.step().saturating_sub(padding));
        } else if self.step(core, None) == 0 && self.live_tasks() > 0 && !self.is_outranked(core) {
            // The second round runs the tasks that the first one's poll has woken.
            self.step(core, None);
        }
    }

    fn is_outranked(&self, core: &Core) -> bool {
        core.tasks().has_runnable_above(self.info.priority)
    }

    /// Calls `block` to sleep in tokio until `deadline` at the latest, which is on the OS clock.
    fn sleep(&self, core: &Core, deadline: Instant, block: impl FnOnce(&Rounds)) {
        // tokio may have tasks to run after all, and a watchdog must see those.
        if core.probe().is_watching() {
            core.probe().note(Note::Awake);
        }
        self.sleep_deadline.set(Some(deadline));
        let ran = self.run(core, None, |rounds| {
            block(rounds);
            self.bridge.disarm(core);
            // The next poll is planned from this time, and the sleep has just made one.
            core.set_now(core.clock().peek());
            self.sleep_deadline.take().is_some().into()
        });
        if ran == 0 && self.live_tasks() > 0 {
            self.backlog.set(Backlog::Likely);
        }
    }

    fn before_blocking(&self, core: &Core) -> bool {
        let Some(deadline) = self.sleep_deadline.take() else { return false };
        self.accounting.discard(core);
        if core.probe().is_watching() {
            core.probe().note(Note::FallingAsleep);
        }
        let has_task = core.tasks().has_runnable(PriorityMask::Everything);
        !has_task && self.bridge.arm(core, deadline) && !core.remote().has_mail()
    }
}

impl Driver for Tokio {
    fn park(&self, deadline: Instant) {
        context::current(|core| {
            let clock = core.clock();
            let was_virtual = clock.as_virtual().is_some();
            self.clock.synchronize(core);
            if clock.as_virtual().is_some() == was_virtual {
                let _held = was_virtual.then(clock::hold);
                let watch = |cx: &mut Context<'_>| self.bridge.watch(core, cx);
                self.sleep(core, clock.to_os_time(deadline), |rounds| rounds.block(watch));
            }
        });
    }

    fn between_tasks(&self) {
        context::current(|core| {
            self.synchronize_clock();
            // A round cannot start in the middle of a batch.
            if self.is_in_task_context() {
                return;
            }
            if let Some(request) = self.request.take() {
                return self.serve(core, request);
            }
            // Any of the loop's tasks may be about to ask tokio for something.
            if core.tasks().has_runnable(PriorityMask::Everything) {
                self.quiet_since.set(core.now());
            }
            let queue_round = || self.queue_round(core, Duration::ZERO);
            // The task that ended a sleep need not wait to learn whether tokio has one too.
            let goes_first =
                || core.tasks().top_priority().is_some_and(|top| !self.info.priority.outranks(top));
            match self.backlog.get() {
                Backlog::Known => {}
                _ if self.has_work() => return queue_round(),
                Backlog::Likely if goes_first() => return queue_round(),
                Backlog::Likely => {
                    self.backlog.set(Backlog::Unlikely);
                    self.next_poll.set(Instant::ZERO);
                }
                Backlog::Unlikely => {}
            }
            let must_wait = || {
                core.tasks().has_runnable(PriorityMask::Urgent)
                    || core.now() >= core.next_check().frame_deadline().overdue
            };
            let is_late_by = |time| core.now() >= self.next_poll.get() + time;
            if is_late_by(Duration::ZERO) && !must_wait() {
                self.poll(core);
            } else if is_late_by(LEAST_WAIT) && self.backlog.get() != Backlog::Known {
                // The starvation guard serves a queued task however long the urgent work goes on.
                queue_round();
            }
        });
    }

    fn poll_task(&self, task: TaskId, poll: &mut dyn FnMut()) {
        context::current(|core| {
            // Proxies and the round task run no user code of their own, so they skip the cost.
            let is_internal = || {
                let link = core.tasks().table().node(task.index()).map(|node| node.link);
                task == self.round_task || matches!(link, Some(Link::Proxy(_)))
            };
            let priority = || core.tasks().priority(task);
            if self.is_in_task_context() {
                let is_nested = core.running().task().is_some();
                if is_nested { poll() } else { task_context::refunding(poll) }
            } else if is_internal() || self.is_running() || core.presence() != Presence::Inside {
                poll();
            } else {
                self.in_task_context(core, || priority().unwrap_or_default(), poll);
            }
            if let Some(priority) = priority()
                && task != self.round_task
            {
                self.note_waiter(priority);
            }
        });
    }

    fn has_work(&self) -> bool {
        self.request.get().is_some() || self.metrics.global_queue_depth() > 0
    }

    fn live_tasks(&self) -> usize {
        // The counter task never ends.
        self.metrics.num_alive_tasks().saturating_sub(1)
    }

    fn has_jobs(&self) -> bool {
        self.blocking_threads.any()
    }

    fn task(&self) -> TaskId {
        self.round_task
    }

    fn is_running(&self) -> bool {
        self.rounds.try_borrow().is_err()
    }

    fn run_woken(&self, priority: Priority) {
        // The woken task is the last in the global queue, which gets every other slot.
        let waiting = u32::try_from(self.metrics.global_queue_depth()).unwrap_or(u32::MAX);
        if waiting > 0 {
            self.request(waiting.div_ceil(self.slots / 2), priority, None);
        }
    }

    fn charge_to(&self, proxy: TaskId, slice: Slice, f: &mut dyn FnMut()) {
        context::current(|core| {
            let priority = core.tasks().priority(proxy).unwrap_or_default();
            let task = TaskInfo::new(core.tasks().location(proxy), priority, core.now());
            let account = Account { task, share: slice.is_on_share.then_some(priority) };
            self.accounting.nest(core, account, slice.start, f);
        });
    }

    fn limit_jump(&self, deadline: Instant, give_up_at: Instant) -> Instant {
        let timer = deadline.unless_never().map(|deadline| self.clock.sleep_towards(deadline));
        if let Some(None) = timer {
            return deadline.min(self.clock.next_tick());
        }
        let mut timer = pin!(timer.flatten());
        context::current(|core| {
            let watch = |cx: &mut Context<'_>| {
                self.bridge.watch(core, cx);
                _ = timer.as_mut().as_pin_mut().map(|timer| timer.poll(cx));
            };
            self.sleep(core, give_up_at, |rounds| rounds.jump(watch));
        });
        deadline.min(self.clock.now())
    }

    fn synchronize_clock(&self) {
        context::current(|core| {
            // Without the feature a pause is unlikely, so it is noticed only before a sleep.
            if cfg!(feature = "tokio-test-util") || core.clock().as_virtual().is_some() {
                self.clock.synchronize(core);
            }
        });
    }

    fn thread_context(&self) -> ThreadContext {
        let handle = self.handle.clone();
        ThreadContext::new(move |f| {
            RUNS_JOBS.set(true);
            let _entered = handle.enter();
            f();
        })
    }
}
