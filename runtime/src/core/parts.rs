//! The parts of one loop, held together.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::io;
use std::num::NonZeroUsize;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use super::context;
use super::errors::Reporter;
use super::host::Host;
use super::keep_alive::KeepAliveCount;
use super::pool::Pool;
use super::probe::{ProbeSlot, Span};
use super::shutdown::Wait;
use crate::reactor::{Alarm, NextCheck, OnDeadlock, Parker, Reactor, TimerClass, TimerId, Timers};
use crate::remote::{self, Inbox, Reason, Remote};
use crate::sched::selector::StarvationLimit;
use crate::sched::{Microtasks, Queues, Running};
use crate::task::{LoopId, Tasks};
use crate::util::Location;
use crate::util::clock::Clock;
use crate::util::instant::Instant;

pub struct Settings {
    pub clock: Clock,
    pub starvation_limit: StarvationLimit,
    pub slice: Duration,
    pub spin: Duration,
    pub on_deadlock: OnDeadlock,
    pub inbox_capacity: Option<NonZeroUsize>,
    pub task_limit: usize,
    pub errors: Reporter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// The thread is not running the loop, which therefore counts as asleep.
    Outside,
    Inside,
    /// The loop is dropping its work, and refuses new work wherever it can return an error.
    Closing,
    Gone,
}

/// A feature's own state for one loop, which is found by its type.
pub trait Local: Any {
    fn new(core: &Core) -> Self
    where
        Self: Sized;

    /// Called when the loop is dropped, to drop any user code that this state holds.
    fn release(&self, _core: &Core) {}
}

pub struct Core {
    this: Weak<Core>,
    id: LoopId,
    presence: Cell<Presence>,
    wants_quit: Cell<bool>,
    clock: Clock,
    now: Cell<Instant>,
    slice: Duration,
    liveness: KeepAliveCount,
    /// While this counts anything, virtual time does not jump.
    clock_holds: KeepAliveCount,
    host: Host,

    tasks: Tasks,
    pool: Pool,

    queues: Queues,
    running: Running,
    microtasks: Microtasks,

    timers: Timers,
    reactor: Reactor,
    next_check: NextCheck,
    parker: Parker,

    remote: Arc<Remote>,
    inbox: Inbox,

    probe: ProbeSlot,
    /// A loop has few locals, so a linear search is as fast as a map.
    locals: RefCell<Vec<(TypeId, Rc<dyn Local>)>>,
    errors: Reporter,
    shutdown_waits: RefCell<Vec<Wait>>,
}

macro_rules! parts {
    ($($part:ident: $type:ty),* $(,)?) => {$(
        #[inline(always)]
        pub fn $part(&self) -> &$type {
            &self.$part
        }
    )*};
}

impl Core {
    pub fn new(settings: Settings) -> io::Result<Rc<Core>> {
        let (reactor, unparker) = Reactor::new()?;
        let (inbox, outbox) = Inbox::open(settings.inbox_capacity);
        let remote = remote::register(outbox, unparker)?;
        let clock = settings.clock;
        remote.share_clock(&clock);
        let (now, liveness) = (clock.synchronize(), KeepAliveCount::default());
        let spin = if clock.as_virtual().is_some() { Duration::ZERO } else { settings.spin };
        let core = Rc::new_cyclic(|this| Core {
            this: this.clone(),
            id: remote.id(),
            presence: Cell::new(Presence::Outside),
            wants_quit: Cell::new(false),
            clock,
            now: Cell::new(now),
            slice: settings.slice,
            tasks: Tasks::new(settings.starvation_limit, settings.task_limit, liveness.clone()),
            pool: Pool::new(),
            queues: Queues::default(),
            running: Running::default(),
            microtasks: Microtasks::default(),
            timers: Timers::new(now, liveness.clone()),
            next_check: NextCheck::new(),
            parker: Parker::new(reactor.poller().clone(), spin, settings.on_deadlock),
            reactor,
            remote,
            inbox,
            liveness,
            clock_holds: KeepAliveCount::default(),
            host: Host::new(),
            probe: ProbeSlot::new(),
            locals: RefCell::default(),
            errors: settings.errors,
            shutdown_waits: RefCell::default(),
        });
        context::register(&core);
        Ok(core)
    }

    parts! {
        clock: Clock,
        liveness: KeepAliveCount,
        clock_holds: KeepAliveCount,
        host: Host,
        tasks: Tasks,
        pool: Pool,
        queues: Queues,
        running: Running,
        microtasks: Microtasks,
        timers: Timers,
        reactor: Reactor,
        next_check: NextCheck,
        parker: Parker,
        remote: Arc<Remote>,
        inbox: Inbox,
        probe: ProbeSlot,
        errors: Reporter,
        shutdown_waits: RefCell<Vec<Wait>>,
    }

    #[inline(always)]
    pub fn id(&self) -> LoopId {
        self.id
    }

    #[inline]
    pub fn downgrade(&self) -> Weak<Core> {
        self.this.clone()
    }

    #[inline]
    pub fn presence(&self) -> Presence {
        self.presence.get()
    }

    pub fn set_presence(&self, presence: Presence) {
        self.presence.set(presence);
    }

    /// Tells the embedding host about work that was added from outside a turn.
    #[inline]
    pub fn signal_if_outside(&self) {
        if self.presence() == Presence::Outside {
            self.remote.notify(Reason::Wake);
        }
    }

    /// Whether `run` must go on: something holds the loop, on this thread or on another.
    #[inline]
    pub fn is_alive(&self) -> bool {
        self.liveness.any()
            || self.remote.is_held()
            || self.parker.driver().is_some_and(|driver| driver.live_tasks() > 0)
    }

    pub fn request_quit(&self) {
        self.wants_quit.set(true);
    }

    #[inline]
    pub fn wants_quit(&self) -> bool {
        self.wants_quit.get()
    }

    /// Returns whether a quit had been requested.
    pub fn take_quit(&self) -> bool {
        self.wants_quit.take()
    }

    /// How long a task may run before it should yield.
    #[inline]
    pub fn slice(&self) -> Duration {
        self.slice
    }

    /// The time at which the current task or step began.
    #[inline(always)]
    pub fn now(&self) -> Instant {
        self.now.get()
    }

    #[inline(always)]
    pub fn set_now(&self, now: Instant) {
        self.now.set(now);
    }

    /// Reads the exact time, and makes it the loop's `now`.
    pub fn synchronize(&self) -> Instant {
        self.now.set(self.clock.synchronize());
        self.now()
    }

    #[inline]
    pub fn arm(&self, deadline: Instant, class: TimerClass, alarm: Alarm) -> TimerId {
        self.next_check.check_by(deadline);
        self.timers.arm(self.now(), deadline, class, alarm)
    }

    /// Runs user code. A panic in it is reported and goes no further.
    #[inline]
    pub fn isolate<R>(&self, location: Location, f: impl FnOnce() -> R) -> Option<R> {
        self.errors.catch(location, f).ok()
    }

    #[inline]
    pub fn span<R>(&self, span: Span<'_>, f: impl FnOnce() -> R) -> R {
        self.probe.span(&self.clock, span, f)
    }

    /// The loop's `T`, made on first use.
    pub fn local<T: Local>(&self) -> Rc<T> {
        self.existing_local().unwrap_or_else(|| {
            let local = Rc::new(T::new(self));
            self.locals.borrow_mut().push((TypeId::of::<T>(), local.clone()));
            local
        })
    }

    pub fn existing_local<T: Local>(&self) -> Option<Rc<T>> {
        let locals = self.locals.borrow();
        let (_, local) = locals.iter().find(|(id, _)| *id == TypeId::of::<T>())?;
        (local.clone() as Rc<dyn Any>).downcast().ok()
    }

    pub fn pop_local(&self) -> Option<Rc<dyn Local>> {
        self.locals.borrow_mut().pop().map(|(_, local)| local)
    }
}
