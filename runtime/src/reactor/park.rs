//! What the loop waits in: its poller, or another executor that shares its thread.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::Poller;
use crate::sched::priority::Priority;
use crate::task::TaskId;
use crate::util::instant::Instant;

pub trait Unpark: Send + Sync {
    /// Ends the current wait, or the next.
    fn unpark(&self);
}

/// Another executor that shares the thread. The loop waits in it, so that the events of both end the
/// wait. Only the methods that ask a question may be called outside the loop.
pub trait Driver {
    /// Waits like [`Poller::park`], and also for the driver's own events.
    fn park(&self, deadline: Instant);

    /// Lets the driver run some of its tasks. The loop calls this after each of its own.
    fn between_tasks(&self);

    /// Calls `poll`, which polls the loop's `task`, in the context that the driver's resources need.
    fn poll_task(&self, task: TaskId, poll: &mut dyn FnMut());

    /// Whether the driver is known to have tasks that can run now.
    fn has_work(&self) -> bool;

    /// How many of its tasks have not ended.
    fn live_tasks(&self) -> usize;

    /// Whether the driver may have blocking jobs running on other threads.
    fn has_jobs(&self) -> bool;

    /// Whether the running code is in one of the driver's tasks.
    fn is_running(&self) -> bool;

    /// The loop's task that stands for all of the driver's tasks.
    fn task(&self) -> TaskId;

    /// Has the driver's task that was just woken run next, unless work above `priority` arrives.
    fn run_woken(&self, priority: Priority);

    /// Calls `f` within one of the driver's tasks, and charges its time to the task `proxy`.
    fn charge_to(&self, proxy: TaskId, slice: Slice, f: &mut dyn FnMut());

    /// Returns how far virtual time may jump towards `deadline`. The call may block until
    /// `give_up_at`, which is on the OS clock.
    fn limit_jump(&self, deadline: Instant, give_up_at: Instant) -> Instant;

    /// Brings the driver's clock and the loop's clock together, after either has been changed.
    fn synchronize_clock(&self);

    fn thread_context(&self) -> ThreadContext;
}

/// The time slice in which a part of a driver's task runs.
#[derive(Clone, Copy)]
pub struct Slice {
    pub start: Instant,
    /// Whether the part runs out of turn, on its priority's share.
    pub is_on_share: bool,
}

/// Calls its argument once, with a driver's thread-local context set.
type EnterContext = dyn Fn(&mut dyn FnMut()) + Send + Sync;

/// What code on another thread needs in order to use the loop's driver, if there is one.
#[derive(Clone, Default)]
pub struct ThreadContext(Option<Arc<EnterContext>>);

impl ThreadContext {
    pub fn new(enter: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static) -> ThreadContext {
        ThreadContext(Some(Arc::new(enter)))
    }

    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        let (mut f, mut result) = (Some(f), None);
        let mut call = || result = f.take().map(|f| f());
        match &self.0 {
            Some(enter) => enter(&mut call),
            None => call(),
        }
        result.expect("a driver calls the function that it is given")
    }
}

/// What a loop on virtual time does when it has no deadline left, and nothing wakes it for so long.
#[derive(Clone, Copy)]
pub enum OnDeadlock {
    Wait,
    /// The loop warns only the first time.
    WarnAfter(Duration),
    FailAfter(Duration),
}

pub struct Parker {
    driver: OnceCell<Rc<dyn Driver>>,
    poller: Poller,
    /// How long before a deadline the loop stops sleeping and spins.
    spin: Duration,
    pub on_deadlock: Cell<OnDeadlock>,
    polls: Cell<u64>,
    sleeps: Cell<u64>,
}

impl Parker {
    pub fn new(poller: Poller, spin: Duration, on_deadlock: OnDeadlock) -> Parker {
        Parker {
            driver: OnceCell::new(),
            poller,
            spin,
            on_deadlock: Cell::new(on_deadlock),
            polls: Cell::new(0),
            sleeps: Cell::new(0),
        }
    }

    pub fn set_driver(&self, driver: Rc<dyn Driver>) {
        self.driver.get_or_init(|| driver);
    }

    #[inline]
    pub fn driver(&self) -> Option<&dyn Driver> {
        // The only driver is tokio, which a page cannot have.
        self.driver.get().filter(|_| !cfg!(target_family = "wasm")).map(|driver| &**driver)
    }

    #[inline]
    pub fn driver_has_work(&self) -> bool {
        self.driver().is_some_and(Driver::has_work)
    }

    pub fn thread_context(&self) -> ThreadContext {
        self.driver().map_or(ThreadContext(None), Driver::thread_context)
    }

    pub fn spin(&self) -> Duration {
        self.spin
    }

    pub(super) fn poll(&self) {
        self.polls.set(self.polls.get() + 1);
        self.poller.park(Instant::ZERO);
    }

    pub(super) fn sleep(&self, deadline: Instant) {
        self.polls.set(self.polls.get() + 1);
        self.sleeps.set(self.sleeps.get() + 1);
        match self.driver() {
            Some(driver) => driver.park(deadline),
            None => self.poller.park(deadline),
        }
    }

    /// How often the loop has polled or slept.
    pub fn polls(&self) -> u64 {
        self.polls.get()
    }

    pub fn sleeps(&self) -> u64 {
        self.sleeps.get()
    }
}
