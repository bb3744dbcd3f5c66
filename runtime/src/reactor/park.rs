//! The one seam between the loop and whatever it waits in: "wait until", and "wake".

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use crate::task::TaskId;
use crate::util::instant::Instant;

pub trait Park {
    /// Waits for I/O or an [`Unpark`], but no later than `deadline`, which is on the OS clock. It
    /// may return early. With a deadline that has passed, it only looks.
    fn park(&self, deadline: Instant);
}

pub trait Unpark: Send + Sync {
    /// Ends the current wait, or the next.
    fn unpark(&self);
}

/// Another executor that shares the thread, and in which the loop must wait so that both wake it.
/// It is always called inside its loop.
pub trait Driver: Park {
    /// Called between any two tasks. It may run some of its own.
    fn attend(&self);

    /// Whether it is known to have tasks to run.
    fn has_work(&self) -> bool;

    /// The task of ours that stands for all of its own.
    fn task(&self) -> TaskId;

    fn is_running(&self) -> bool;

    /// Runs the tasks that the running one has just woken, as a part of that one.
    fn run_woken(&self);

    /// How far virtual time may jump towards `deadline`. It may block until `patience`, which is on
    /// the OS clock.
    fn limit_jump(&self, deadline: Instant, patience: Instant) -> Instant;

    /// The virtual clock has been moved by hand.
    fn follow_clock(&self);

    fn thread_context(&self) -> Arc<EnterContext>;
}

/// Calls its argument once, with a driver's thread-local context set.
pub type EnterContext = dyn Fn(&mut dyn FnMut()) + Send + Sync;

/// What code on another thread needs in order to use the loop's driver, if there is one.
#[derive(Clone)]
pub struct ThreadContext(Option<Arc<EnterContext>>);

impl ThreadContext {
    pub fn new(enter: Arc<EnterContext>) -> ThreadContext {
        ThreadContext(Some(enter))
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
    /// Only the first time.
    WarnAfter(Duration),
    FailAfter(Duration),
}

pub struct Parker {
    driver: OnceCell<Rc<dyn Driver>>,
    park: Rc<dyn Park>,
    /// How long before a deadline the loop stops sleeping and spins.
    spin: Duration,
    pub(super) on_deadlock: Cell<OnDeadlock>,
    polls: Cell<u64>,
    sleeps: Cell<u64>,
}

impl Parker {
    pub fn new(park: Rc<dyn Park>, spin: Duration, on_deadlock: OnDeadlock) -> Parker {
        Parker {
            driver: OnceCell::new(),
            park,
            spin,
            on_deadlock: Cell::new(on_deadlock),
            polls: Cell::new(0),
            sleeps: Cell::new(0),
        }
    }

    pub fn admit(&self, driver: Rc<dyn Driver>) {
        self.driver.get_or_init(|| driver);
    }

    #[inline]
    pub fn driver(&self) -> Option<&dyn Driver> {
        self.driver.get().map(|driver| &**driver)
    }

    #[inline]
    pub fn driver_has_work(&self) -> bool {
        self.driver().is_some_and(Driver::has_work)
    }

    pub fn thread_context(&self) -> ThreadContext {
        ThreadContext(self.driver().map(Driver::thread_context))
    }

    pub fn spin(&self) -> Duration {
        self.spin
    }

    pub(super) fn look(&self) {
        self.polls.set(self.polls.get() + 1);
        self.park.park(Instant::ZERO);
    }

    pub(super) fn sleep(&self, deadline: Instant) {
        self.polls.set(self.polls.get() + 1);
        self.sleeps.set(self.sleeps.get() + 1);
        self.driver().map_or(&*self.park, |driver| driver).park(deadline);
    }

    /// How often the loop has looked or slept.
    pub fn polls(&self) -> u64 {
        self.polls.get()
    }

    pub fn sleeps(&self) -> u64 {
        self.sleeps.get()
    }
}
