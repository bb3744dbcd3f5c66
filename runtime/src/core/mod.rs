//! The state of one loop, and what every feature shares. It knows nothing of any feature.
//!
//! `Core`'s methods are spread over these files by subject:
//!
//! | Subject | Files |
//! |---|---|
//! | Which loop and task this is | `context`, `ids`, `waker` |
//! | Storing tasks | `table`, `body`, `queue` |
//! | Adding, waking and ending them | `tasks`, `ticket`, `root`, `join`, `shutdown` |
//! | Running them | `run`, `microtasks`, `resume`, `coop`, `failure` |
//! | What they inherit | `scope`, `abort` |
//! | Waiting | `wait`, `timers`, `reactor`, `source` |
//! | Other threads | `handle`, `remote`, `inbox` |
//! | Where features attach | `locals`, `lent`, `probe` |
//!
//! One rule holds throughout: user code never runs, and is never dropped, while a `RefCell` is
//! borrowed or a lock is held. Whatever may own user code is moved out first.

pub mod abort;
pub mod body;
pub mod context;
pub mod coop;
pub mod failure;
pub mod handle;
pub mod ids;
pub mod inbox;
pub mod join;
pub mod lent;
pub mod locals;
pub mod microtasks;
pub mod probe;
pub mod queue;
pub mod reactor;
pub mod remote;
#[cfg(all(test, frameloop_loom))]
mod remote_loom;
pub mod resume;
pub mod root;
pub mod run;
pub mod scope;
pub mod shutdown;
pub mod source;
pub mod table;
pub mod tasks;
pub mod ticket;
pub mod timers;
pub mod wait;
pub mod waker;

use std::cell::{Cell, RefCell};
use std::io;
use std::num::NonZeroUsize;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use crate::ground::clock::Clock;
use crate::ground::doorbell::Reason;
use crate::ground::instant::Instant;
use crate::ground::pool::Pool;
use ids::{LoopId, TaskId};

/// Where in the user's program something was asked for.
pub type Location = &'static std::panic::Location<'static>;

/// Whose ordering a loop follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// Chromium's: one task at a time, by priority and age.
    #[default]
    Browser,
    /// Node's: libuv's phases in rotation. See [`node`](crate::node).
    Node,
}

/// Whether anyone can see what the loop draws.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "visibilityState")]
pub enum Visibility {
    /// Frames are drawn.
    #[default]
    Visible,
    /// No frames are drawn, and web timers fire on whole seconds only.
    Hidden,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// The thread is doing something else, and the loop counts as asleep.
    Outside,
    Inside,
    /// The loop has been dropped, though handles may keep this state allocated.
    Gone,
}

pub struct Settings {
    pub clock: Clock,
    pub profile: Profile,
    pub starvation_limit: Option<Duration>,
    pub spin: Duration,
    pub inbox_capacity: Option<NonZeroUsize>,
    pub failures: failure::Failures,
}

pub struct Core {
    pub id: LoopId,
    pub this: WeakCore,
    pub profile: Profile,
    pub presence: Cell<Presence>,
    pub quit_requested: Cell<bool>,

    pub clock: Clock,
    /// The time at which the current task or step began.
    pub now: Cell<Instant>,
    pub schedule: wait::Schedule,
    pub visibility: Cell<Visibility>,

    pub table: RefCell<table::Table>,
    pub pool: Pool,
    pub queues: queue::Queues,
    /// The task being polled.
    pub running: Cell<Option<TaskId>>,
    pub task_polls: Cell<u64>,
    /// Overrides the scope that the running task implies.
    inherited: RefCell<Option<scope::Scope>>,
    pub microtasks: microtasks::Microtasks,
    pub timers: timers::Timers,
    /// Work that is in no table here, yet keeps `run` going.
    pub holds: Cell<usize>,

    pub remote: Arc<remote::Remote>,
    pub inbox: inbox::Inbox,
    pub reactor: reactor::Reactor,
    coop: Cell<coop::Allowance>,

    pub failures: failure::Failures,
    pub probe: probe::ProbeSlot,
    locals: locals::Locals,
}

impl Core {
    pub fn new(settings: Settings) -> io::Result<Rc<Core>> {
        let (reactor, waker) = reactor::Reactor::new()?;
        let (inbox, outbox) = inbox::open(settings.inbox_capacity);
        let remote = remote::Remote::register(outbox, waker)?;
        let now = settings.clock.synchronize();
        let spin =
            if settings.clock.as_virtual().is_some() { Duration::ZERO } else { settings.spin };
        Ok(Rc::new_cyclic(|this| {
            let this = WeakCore(this.clone());
            Core {
                id: remote.id,
                profile: settings.profile,
                presence: Cell::new(Presence::Outside),
                quit_requested: Cell::new(false),
                clock: settings.clock,
                now: Cell::new(now),
                schedule: wait::Schedule::new(spin),
                visibility: Cell::default(),
                table: RefCell::new(table::Table::new(settings.starvation_limit)),
                pool: Pool::new(),
                queues: queue::Queues::new(&this),
                running: Cell::new(None),
                task_polls: Cell::new(0),
                inherited: RefCell::new(None),
                microtasks: microtasks::Microtasks::default(),
                timers: timers::Timers::new(now),
                holds: Cell::new(0),
                remote,
                inbox,
                reactor,
                coop: Cell::default(),
                failures: settings.failures,
                probe: probe::ProbeSlot::default(),
                locals: locals::Locals::default(),
                this,
            }
        }))
    }

    /// Reads the exact time, and makes it the loop's `now`.
    pub fn synchronize(&self) -> Instant {
        let now = self.clock.synchronize();
        self.now.set(now);
        now
    }

    /// Tells the embedding host about work that was added from outside a turn.
    #[inline]
    pub fn signal_if_outside(&self) {
        if self.presence.get() == Presence::Outside {
            self.remote.ring(Reason::Wake);
        }
    }

    /// Whether there is work that `run` must wait for.
    #[inline]
    pub fn is_alive(&self) -> bool {
        self.table.borrow().alive() > 0
            || self.holds.get() > 0
            || self.timers.sleepers() > 0
            || self.schedule.frame_wanted.get()
            || self.microtasks.is_pending()
            || self.remote.expects_more()
    }
}

/// How a handle reaches its loop, from inside a turn or outside, for as long as the loop lasts.
#[derive(Clone)]
pub struct WeakCore(Weak<Core>);

impl WeakCore {
    /// For changing the loop's work. Does nothing once the loop is gone.
    #[inline]
    pub fn update<R>(&self, change: impl FnOnce(&Core) -> R) -> Option<R> {
        let core = self.get()?;
        let result = change(&core);
        core.signal_if_outside();
        Some(result)
    }

    /// For anything that the embedding host need not hear of.
    #[inline]
    pub fn get(&self) -> Option<Rc<Core>> {
        self.0.upgrade().filter(|core| core.presence.get() != Presence::Gone)
    }
}
