//! The microtask queue, and a second queue whose microtasks run first.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::util::Location;

/// The code of a microtask. It runs inside the loop in which it was queued.
pub trait Job {
    fn run(self: Box<Self>);
}

pub struct Microtask {
    pub job: Box<dyn Job>,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MicrotaskKind {
    /// These run before the ordinary ones, but do not interrupt a run of those.
    Early,
    Ordinary,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Empty,
    Pending,
    Draining,
}

#[derive(Default)]
pub struct Microtasks {
    state: Cell<State>,
    queues: [RefCell<VecDeque<Microtask>>; 2],
    /// Each hook is called once, when the queues are next empty.
    hooks: RefCell<VecDeque<fn()>>,
    count: Cell<u64>,
}

impl Microtasks {
    #[inline(always)]
    pub fn push(&self, kind: MicrotaskKind, location: Location, job: Box<dyn Job>) {
        self.queues[kind as usize].borrow_mut().push_back(Microtask { job, location });
        self.mark_pending();
    }

    pub fn when_drained(&self, hook: fn()) {
        self.hooks.borrow_mut().push_back(hook);
        self.mark_pending();
    }

    #[inline]
    pub fn is_pending(&self) -> bool {
        self.state.get() == State::Pending
    }

    /// How many microtasks have run.
    pub fn count(&self) -> u64 {
        self.count.get()
    }

    /// Removes a microtask of either kind, so that a shutdown can drop it.
    pub fn pop_any(&self) -> Option<Microtask> {
        self.pop(MicrotaskKind::Early).or_else(|| self.pop(MicrotaskKind::Ordinary))
    }

    /// Runs early and then ordinary microtasks until both queues are empty, and only then calls a
    /// hook. Neither closure may panic.
    #[inline(always)]
    pub(super) fn drain(&self, run: impl Fn(MicrotaskKind, Microtask), call: impl Fn(fn())) {
        self.state.set(State::Draining);
        loop {
            for kind in [MicrotaskKind::Early, MicrotaskKind::Ordinary] {
                while let Some(microtask) = self.pop(kind) {
                    self.count.set(self.count.get() + 1);
                    run(kind, microtask);
                }
            }
            if self.queues[MicrotaskKind::Early as usize].borrow().is_empty() {
                let Some(hook) = self.hooks.borrow_mut().pop_front() else { break };
                call(hook);
            }
        }
        self.state.set(State::Empty);
    }

    #[inline]
    fn pop(&self, kind: MicrotaskKind) -> Option<Microtask> {
        self.queues[kind as usize].borrow_mut().pop_front()
    }

    #[inline]
    fn mark_pending(&self) {
        if self.state.get() == State::Empty {
            self.state.set(State::Pending);
        }
    }
}
