//! When tokio gets a round, and how the loop sleeps in it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::{Builder, EnterGuard, Handle, RuntimeMetrics};

use super::bridge::Bridge;
#[cfg(feature = "tokio-test-util")]
use super::paused_clock::PausedClock;
use super::rounds::{Round, Rounds};
use crate::core::probe::{Note, TaskInfo};
use crate::core::shutdown::{self, Awaited};
use crate::core::{Core, Local, Location, context};
use crate::reactor::{Driver, EnterContext, Park};
use crate::sched::priority::Priority;
use crate::sched::run::Run;
use crate::sched::selector::PriorityMask;
use crate::sched::{Placement, Scope};
use crate::task::{Kind, TaskId, cell, spawn, wake};
use crate::util::instant::Instant;

/// `should_yield` cannot see tokio's sockets, so a slice is as long as the time between looks.
pub const SLICE: Duration = LOOK_INTERVAL;
const LOOK_INTERVAL: Duration = Duration::from_micros(50);

/// Each round ends in a system call, which a few tasks share.
const ROUND_LENGTH: u32 = 4;

/// While tokio's tasks wait their turn, its sockets are polled after this at the soonest, and so
/// seldom that the tasks which that runs take one part in so many of the time.
const LEAST_WAIT_OUT_OF_TURN: Duration = Duration::from_millis(1);
const PARTS_OUT_OF_TURN: u32 = 20;

/// A host is asked for a turn after this part of the time for which tokio has been quiet.
const PARTS_OF_QUIET: u32 = 8;
const LONGEST_WAIT_IN_HOST: Duration = Duration::from_millis(32);

const INSIDE_ANOTHER: &str = "a loop cannot drive tokio inside another tokio runtime. Use it in \
    place of `#[tokio::main]`, or on a thread of its own";

#[derive(Clone, Copy)]
pub struct Options {
    pub priority: Priority,
    pub location: Location,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Backlog {
    /// The last round was empty.
    Unlikely,
    /// Something has just ended a sleep.
    Likely,
    /// The pump is queued or running.
    Known,
}

pub struct Tokio {
    /// `None` once shut down, and borrowed during a round.
    rounds: RefCell<Option<Rounds>>,
    bridge: Bridge,
    handle: Handle,
    metrics: RuntimeMetrics,
    options: Options,
    name: Rc<str>,
    /// The task of ours that gives tokio a round in its turn.
    pump: TaskId,
    backlog: Cell<Backlog>,
    next_look: Cell<Instant>,
    last_round: Cell<Duration>,
    quiet_since: Cell<Instant>,
    /// From the start of a sleep until it is known that no task runs in it, with its deadline.
    sleep: RefCell<Option<(Run, Instant)>>,
    #[cfg(feature = "tokio-test-util")]
    clock: Option<PausedClock>,
}

/// Ends the runtime after the loop's own tasks, which may need it to the last.
#[derive(Default)]
struct Owner(RefCell<Option<Rc<Tokio>>>);

impl Local for Owner {
    fn new(_: &Core) -> Self {
        Owner::default()
    }

    fn release(&self, core: &Core) {
        if let Some(rounds) = self.0.take().and_then(|tokio| tokio.rounds.take()) {
            let mut have_ended = rounds.shut_down();
            shutdown::wait_for(core, move || (!have_ended()).then_some(Awaited::Job));
        }
    }
}

fn with_tokio<R>(f: impl FnOnce(&Tokio, &Core) -> R) -> Option<R> {
    context::current(|core| {
        let tokio = core.local::<Owner>().0.borrow().clone()?;
        Some(f(&tokio, core))
    })
}

impl Tokio {
    pub fn start(core: &Core, options: Options) -> io::Result<Rc<Tokio>> {
        if Handle::try_current().is_ok() {
            return Err(io::Error::other(INSIDE_ANOTHER));
        }
        let is_virtual = core.clock().as_virtual().is_some();
        #[cfg_attr(not(feature = "tokio-test-util"), expect(unused_mut))]
        let mut builder = Builder::new_current_thread();
        if is_virtual {
            #[cfg(feature = "tokio-test-util")]
            PausedClock::configure(&mut builder);
            #[cfg(not(feature = "tokio-test-util"))]
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "driving tokio on virtual time needs frameloop's feature `tokio-test-util`",
            ));
        }
        // tokio's clock jumps only in a round that wakes no task, as a filler with two places does.
        let length = if is_virtual { 2 } else { ROUND_LENGTH };
        let rounds =
            Rounds::new(builder, length, || with_tokio(Tokio::before_blocking) == Some(true))?;
        let handle = rounds.handle().clone();
        let _entered = handle.enter();
        let (bridge, name) = (Bridge::new(core)?, Rc::<str>::from("tokio"));
        let pump = cell::detached(
            core,
            poll_fn(|_| {
                with_tokio(Tokio::pump);
                Poll::<()>::Pending
            }),
        );
        let placement =
            Placement { name: Some(name.clone()), ..Scope::at(options.priority).into() };
        let pump = spawn::add(core, pump, Kind::Future, placement, options.location);
        core.tasks().set_keep_alive(pump, false);
        let tokio = Rc::new(Tokio {
            rounds: RefCell::new(Some(rounds)),
            bridge,
            handle: handle.clone(),
            metrics: handle.metrics(),
            options,
            name,
            pump,
            backlog: Cell::new(Backlog::Unlikely),
            next_look: Cell::new(Instant::ZERO),
            last_round: Cell::default(),
            quiet_since: Cell::new(core.now()),
            sleep: RefCell::new(None),
            #[cfg(feature = "tokio-test-util")]
            clock: is_virtual.then(|| PausedClock::new(core.now())),
        });
        core.local::<Owner>().0.replace(Some(tokio.clone()));
        core.parker().admit(tokio.clone());
        core.next_check().check_after_every_task();
        Ok(tokio)
    }

    /// For as long as the thread is inside the loop.
    #[track_caller]
    pub fn enter(&self) -> EnterGuard<'_> {
        assert!(Handle::try_current().is_err(), "frameloop: {INSIDE_ANOTHER}");
        self.handle.enter()
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// When a host should give the loop a turn. Only a thread that may run tokio's tasks can wait
    /// in tokio, so between turns nobody does.
    pub fn next_look_in_host(&self, core: &Core) -> Instant {
        // The pump and the filler are always there.
        let may_be_awaited =
            core.is_alive() || core.tasks().unfinished() > 1 || self.metrics.num_alive_tasks() > 1;
        if !may_be_awaited || core.clock().as_virtual().is_some() {
            return Instant::NEVER;
        }
        let wait = (core.now() - self.quiet_since.get()) / PARTS_OF_QUIET;
        core.now() + wait.clamp(LEAST_WAIT_OUT_OF_TURN, LONGEST_WAIT_IN_HOST)
    }

    /// Does nothing within another round.
    fn with_rounds<R>(&self, core: &Core, f: impl FnOnce(&Rounds) -> R) -> Option<R> {
        let rounds = self.rounds.try_borrow_mut().ok()?;
        let rounds = rounds.as_ref()?;
        self.follow_clock();
        let run = || core.isolate(self.options.location, || f(rounds));
        core.running().as_driver(Scope::at(self.options.priority), run)
    }

    fn step(&self, core: &Core) -> Round {
        let round = self.with_rounds(core, |rounds| rounds.step()).unwrap_or(Round::Empty);
        if round == Round::RanTasks {
            self.last_round.set(core.clock().estimate() - core.now());
            self.quiet_since.set(core.now());
        }
        round
    }

    fn pump(&self, core: &Core) {
        if self.step(core) == Round::RanTasks {
            return self.queue_pump(core);
        }
        core.tasks().set_keep_alive(self.pump, false);
        self.backlog.set(Backlog::Unlikely);
        self.plan_look(core, LOOK_INTERVAL);
    }

    fn queue_pump(&self, core: &Core) {
        if core.tasks().is_live_future(self.pump) {
            core.tasks().set_keep_alive(self.pump, true);
            wake::future(core, self.pump.waker);
        }
        self.backlog.set(Backlog::Known);
        let wait = self.last_round.get().saturating_mul(PARTS_OUT_OF_TURN);
        self.next_look.set(core.now() + wait.max(LEAST_WAIT_OUT_OF_TURN));
    }

    /// On virtual time, which may stand still, a look is always due.
    fn plan_look(&self, core: &Core, wait: Duration) {
        let is_virtual = core.clock().as_virtual().is_some();
        self.next_look.set(if is_virtual { Instant::ZERO } else { core.now() + wait });
    }

    /// Polls tokio's sockets and timers, whatever their tasks' turn, and runs what that finds.
    fn look(&self, core: &Core) {
        let has_backlog = self.backlog.get() == Backlog::Known;
        for _ in 0..2 {
            let run = self.begin_run(core);
            if self.step(core) == Round::RanTasks {
                run.end(core);
                return self.queue_pump(core);
            }
            run.discard(core);
            if has_backlog || self.is_outranked(core) {
                break;
            }
        }
        self.plan_look(core, LOOK_INTERVAL);
    }

    fn is_outranked(&self, core: &Core) -> bool {
        core.tasks().has_runnable_above(self.options.priority)
    }

    fn begin_run(&self, core: &Core) -> Run {
        let Options { priority, location } = self.options;
        let info = TaskInfo::new(location, priority, core.now());
        Run::begin(core, TaskInfo { name: Some(self.name.clone()), ..info }, core.probe().watcher())
    }

    fn sleep(&self, core: &Core, deadline: Instant, also_watch: impl FnOnce(&mut Context<'_>)) {
        // tokio may have tasks to run after all, and a watchdog must see those.
        if core.probe().is_watching() {
            core.probe().note(Note::Awake);
        }
        self.sleep.replace(Some((self.begin_run(core), deadline)));
        self.with_rounds(core, |rounds| {
            rounds.block(|cx| {
                self.bridge.watch(core, cx);
                also_watch(cx);
            });
            self.bridge.disarm(core);
        });
        match self.sleep.take() {
            Some((run, _)) => {
                run.end(core);
                self.queue_pump(core);
            }
            None => self.backlog.set(Backlog::Likely),
        }
    }

    fn before_blocking(&self, core: &Core) -> bool {
        let Some((run, deadline)) = self.sleep.take() else { return false };
        run.discard(core);
        if core.probe().is_watching() {
            core.probe().note(Note::FallingAsleep);
        }
        self.bridge.arm(core, deadline) && !core.remote().has_mail()
    }
}

impl Park for Tokio {
    fn park(&self, deadline: Instant) {
        context::current(|core| {
            #[cfg(feature = "tokio-test-util")]
            let _held = self.clock.as_ref().map(PausedClock::hold);
            self.sleep(core, deadline, |_| ());
        });
    }
}

impl Driver for Tokio {
    fn attend(&self) {
        context::current(|core| {
            self.follow_clock();
            // Any of our tasks may be about to ask tokio for something.
            if core.tasks().has_runnable(PriorityMask::Everything) {
                self.quiet_since.set(core.now());
            }
            match self.backlog.get() {
                Backlog::Known => {}
                _ if self.has_work() => return self.queue_pump(core),
                Backlog::Likely if self.is_outranked(core) => return self.queue_pump(core),
                Backlog::Likely => {
                    self.backlog.set(Backlog::Unlikely);
                    self.next_look.set(Instant::ZERO);
                }
                Backlog::Unlikely => {}
            }
            let must_wait = || {
                core.tasks().has_runnable(PriorityMask::Urgent)
                    || core.now() >= core.next_check().frame_deadline().overdue
            };
            let late = |time| core.now() >= self.next_look.get() + time;
            if late(Duration::ZERO) && !must_wait() {
                self.look(core);
            } else if late(LEAST_WAIT_OUT_OF_TURN) && self.backlog.get() != Backlog::Known {
                // In a queue, the starvation guard sees to it however long the urgent work goes on.
                self.queue_pump(core);
            }
        });
    }

    fn has_work(&self) -> bool {
        self.metrics.global_queue_depth() > 0
    }

    fn task(&self) -> TaskId {
        self.pump
    }

    fn is_running(&self) -> bool {
        self.rounds.try_borrow().is_err()
    }

    fn run_woken(&self) {
        context::current(|core| {
            if self.has_work()
                && self.backlog.get() != Backlog::Known
                && self.step(core) == Round::RanTasks
            {
                self.queue_pump(core);
            }
        });
    }

    #[cfg_attr(not(feature = "tokio-test-util"), expect(unused_variables))]
    fn limit_jump(&self, deadline: Instant, patience: Instant) -> Instant {
        #[cfg(feature = "tokio-test-util")]
        if let Some(clock) = &self.clock {
            let timer = deadline.unless_never().map(|deadline| clock.sleep_towards(deadline));
            if let Some(None) = timer {
                return deadline;
            }
            let mut timer = std::pin::pin!(timer.flatten());
            let watch = |cx: &mut Context<'_>| {
                timer.as_mut().as_pin_mut().map(|timer| timer.poll(cx));
            };
            context::current(|core| self.sleep(core, patience, watch));
            return deadline.min(clock.now());
        }
        deadline
    }

    fn thread_context(&self) -> Arc<EnterContext> {
        let handle = self.handle.clone();
        Arc::new(move |f| {
            let _entered = handle.enter();
            f();
        })
    }

    fn follow_clock(&self) {
        #[cfg(feature = "tokio-test-util")]
        if let Some(clock) = &self.clock {
            clock.advance_to(context::current(|core| core.clock().now()));
        }
    }
}
