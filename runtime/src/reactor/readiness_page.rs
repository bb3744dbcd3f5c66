//! The reactor for a web page, which has no I/O sources and where the browser does the waiting.

use std::io;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use super::park::Unpark;
use crate::sched::priority::Priority;
use crate::task::LoopTag;
use crate::util::instant::Instant;

/// This names its loop by tag, since an unparker must be `Send` and JavaScript values are not.
#[derive(Clone, Default)]
pub struct Poller(Arc<OnceLock<LoopTag>>);

impl Poller {
    pub fn set_owner(&self, tag: LoopTag) {
        self.0.get_or_init(|| tag);
    }

    pub fn set_alarm(&self, _: Instant) -> Option<Duration> {
        None
    }

    pub fn park(&self, deadline: Instant) {
        assert!(
            deadline == Instant::ZERO,
            "frameloop: a page cannot block, so `block_on`, `run` and `turn` cannot wait there. \
             Use `spawn`, `#[frameloop::main]` or `Builder::launch`"
        );
    }
}

impl Unpark for Poller {
    fn unpark(&self) {
        if let Some(&tag) = self.0.get() {
            crate::event_loop::page::unpark(tag);
        }
    }
}

pub struct Reactor(Poller);

impl Reactor {
    pub fn new() -> io::Result<(Reactor, Box<dyn Unpark>)> {
        let poller = Poller::default();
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
