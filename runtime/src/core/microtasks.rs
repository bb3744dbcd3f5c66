//! The microtask queue, Node's tick queue ahead of it, and the checkpoint that drains both.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::probe::Span;
use super::{Core, Location};

pub trait Job {
    fn run(self: Box<Self>, core: &Core);
}

impl<F: FnOnce(&Core)> Job for F {
    fn run(self: Box<Self>, core: &Core) {
        core.pool.unbox(self)(core);
    }
}

pub struct Microtask {
    pub job: Box<dyn Job>,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tick,
    Microtask,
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
    hooks: RefCell<VecDeque<fn(&Core)>>,
    count: Cell<u64>,
}

impl Microtasks {
    #[inline(always)]
    pub fn push(&self, kind: Kind, location: Location, job: Box<dyn Job>) {
        self.queues[kind as usize].borrow_mut().push_back(Microtask { job, location });
        self.mark_pending();
    }

    pub fn when_drained(&self, hook: fn(&Core)) {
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

    #[inline]
    pub fn pop(&self, kind: Kind) -> Option<Microtask> {
        self.queues[kind as usize].borrow_mut().pop_front()
    }

    #[inline]
    fn mark_pending(&self) {
        if self.state.get() == State::Empty {
            self.state.set(State::Pending);
        }
    }

    fn has_ticks(&self) -> bool {
        !self.queues[Kind::Tick as usize].borrow().is_empty()
    }

    fn pop_hook(&self) -> Option<fn(&Core)> {
        self.hooks.borrow_mut().pop_front()
    }
}

impl Core {
    #[inline]
    pub fn queue_job(&self, kind: Kind, location: Location, f: impl FnOnce(&Core) + 'static) {
        let scope = self.scope();
        let job = self.pool.boxed(|core: &Core| core.within(scope, || f(core)));
        self.microtasks.push(kind, location, job);
    }

    /// Runs microtasks until none is left. Only for when no user code is on the stack; within
    /// another checkpoint it does nothing.
    #[inline]
    pub fn checkpoint(&self) {
        if self.microtasks.is_pending() {
            self.drain_microtasks();
        }
    }

    #[inline(never)]
    fn drain_microtasks(&self) {
        let microtasks = &self.microtasks;
        microtasks.state.set(State::Draining);
        let interrupted = self.running.take();
        self.span(Span::Checkpoint, || {
            loop {
                self.drain(Kind::Tick);
                self.drain(Kind::Microtask);
                if !microtasks.has_ticks() {
                    let Some(hook) = microtasks.pop_hook() else { break };
                    hook(self);
                }
            }
        });
        self.running.set(interrupted);
        microtasks.state.set(State::Empty);
    }

    fn drain(&self, kind: Kind) {
        while let Some(Microtask { job, location }) = self.microtasks.pop(kind) {
            self.microtasks.count.set(self.microtasks.count.get() + 1);
            self.span(Span::Microtask(kind, location), || self.isolate(location, || job.run(self)));
        }
    }
}
