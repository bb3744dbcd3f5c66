//! The reactor for a web page, which has no I/O sources and where the browser does the waiting.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;

use super::park::{Park, Unpark};
use crate::sched::priority::Priority;
use crate::util::instant::Instant;

type Callback = Rc<dyn Fn()>;

thread_local! {
    /// The callbacks are kept here by id, since an unparker must be `Send` and JavaScript values
    /// are not.
    static ON_UNPARK: RefCell<Vec<(u64, Callback)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub struct Poller(u64);

impl Poller {
    pub fn on_unpark(&self, f: impl Fn() + 'static) {
        ON_UNPARK.with_borrow_mut(|all| all.push((self.0, Rc::new(f))));
    }

    pub fn set_alarm(&self, _: Instant) -> Option<Duration> {
        None
    }
}

impl Park for Poller {
    fn park(&self, deadline: Instant) {
        assert!(
            deadline == Instant::ZERO,
            "frameloop: a page cannot block, so `block_on`, `run` and `turn` cannot wait there. \
             Use `spawn`, `#[frameloop::main]` or `Builder::launch`"
        );
    }
}

impl Unpark for Poller {
    fn unpark(&self) {
        let found = ON_UNPARK.with_borrow(|all| all.iter().find(|(id, _)| *id == self.0).cloned());
        if let Some((_, callback)) = found {
            callback();
        }
    }
}

pub struct Reactor(Poller);

impl Reactor {
    pub fn new() -> io::Result<(Reactor, Box<dyn Unpark>)> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let poller = Poller(COUNT.fetch_add(1, Relaxed));
        Ok((Reactor(poller.clone()), Box::new(poller)))
    }

    pub fn poller(&self) -> &Poller {
        &self.0
    }

    pub(super) fn has_sources(&self) -> bool {
        false
    }

    pub(super) fn has_waiter_above(&self, _: Priority) -> bool {
        false
    }

    pub(super) fn record_reports(&self) -> bool {
        false
    }

    pub(super) fn has_woken(&self) -> bool {
        false
    }

    pub(super) fn pop_woken(&self) -> Option<Waker> {
        None
    }

    pub fn survey(&self, _: impl FnMut(&Waker)) {}

    pub fn take_waiters(&self) -> Vec<Waker> {
        Vec::new()
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        ON_UNPARK.with_borrow_mut(|all| all.retain(|(id, _)| *id != self.0.0));
    }
}
