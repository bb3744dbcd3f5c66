//! The microtask queue, and the queue of ticks ahead of it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::util::Location;

/// It is run inside the loop that it was queued in.
pub trait Job {
    fn run(self: Box<Self>);
}

pub struct Microtask {
    pub job: Box<dyn Job>,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MicrotaskKind {
    Tick,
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
    /// Each is called once, when the queues are next empty.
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

    /// How many have run.
    pub fn count(&self) -> u64 {
        self.count.get()
    }

    /// For shutdown, which drops them unrun.
    pub fn pop_any(&self) -> Option<Microtask> {
        self.pop(MicrotaskKind::Tick).or_else(|| self.pop(MicrotaskKind::Ordinary))
    }

    /// Hands over ticks, then microtasks, until both are used up, and only then a hook.
    /// Neither closure may panic.
    #[inline(always)]
    pub(super) fn drain(&self, run: impl Fn(MicrotaskKind, Microtask), call: impl Fn(fn())) {
        self.state.set(State::Draining);
        loop {
            for kind in [MicrotaskKind::Tick, MicrotaskKind::Ordinary] {
                while let Some(microtask) = self.pop(kind) {
                    self.count.set(self.count.get() + 1);
                    run(kind, microtask);
                }
            }
            if self.queues[MicrotaskKind::Tick as usize].borrow().is_empty() {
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
