//! Running one piece of work.

use std::ops::ControlFlow;

use super::state::{Entry, Kind, Model, Source, Work};
use crate::program::{Op, Seen, Wait, promise_target};

impl Model {
    /// Breaks if the work panics.
    pub fn perform(&mut self, id: usize) -> ControlFlow<()> {
        let work = self.work(id);
        let (kind, source) = (work.kind, work.source);
        let Some(body) = work.bodies.pop_front() else {
            self.remove(id);
            return ControlFlow::Continue(());
        };
        let is_last = work.bodies.is_empty();
        if !matches!(kind, Kind::Future | Kind::Function { .. }) {
            self.remove(id);
        }
        let outer = (self.running.replace(id), self.scope);
        if !matches!(source, Source::Caller) {
            self.scope = source;
        }
        self.seen.push(Seen::Ran { id, at: self.now });
        let panic = body.iter().position(|op| matches!(op, Op::Panic));
        body[..panic.unwrap_or(body.len())].iter().for_each(|op| self.apply(op));
        self.seen.extend(panic.map(|_| Seen::Panicked));
        if is_last || panic.is_some() {
            self.remove(id);
        } else if let Kind::Function { .. } = kind {
            self.begin_wait(id);
        }
        (self.running, self.scope) = outer;
        // Its priority may have changed meanwhile.
        if let Some(work) = self.running.and_then(|outer| self.pending.get(&outer)) {
            self.scope = work.source;
        }
        panic.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    }

    fn begin_wait(&mut self, id: usize) {
        let work = self.work(id);
        let wait = work.waits.pop_front().unwrap();
        let takes_wake = matches!(wait, Wait::Wake);
        (work.kind, work.keeps_alive) = (Kind::Function { takes_wake }, takes_wake);
        if let Wait::Promise(back) = wait {
            self.react(back, id);
        }
    }

    pub fn react(&mut self, promise: usize, id: usize) {
        let promise = promise_target(self.promises.len(), promise);
        match &mut self.promises[promise] {
            Some(reactions) => reactions.push(id),
            None => self.microtasks.push_back(id),
        }
    }

    /// One call of the listener, which a panic ends. What it starts has the default priority.
    pub fn dispatch(&mut self, events: Vec<usize>) {
        self.scope = Source::default();
        let _ = events.iter().try_for_each(|&id| self.perform(id));
        events.into_iter().for_each(|id| self.remove(id));
    }

    pub fn checkpoint(&mut self) {
        while let Some(id) = self.microtasks.pop_front() {
            let Work { kind, source, .. } = *self.work(id);
            if kind != Kind::Closure && matches!(source, Source::Queue(queue) if self.paused[queue])
            {
                self.queued.push(Entry::Postponed(id));
            } else {
                let _ = self.perform(id);
            }
        }
    }

    pub fn remove(&mut self, id: usize) {
        self.pending.remove(&id);
        self.queued.retain(|entry| entry.work() != Some(id));
        self.review();
    }

    /// A frame is planned while one is wanted, and a level with no task is not being starved.
    pub fn review(&mut self) {
        self.plan_frame();
        let levels = self.runnable_levels();
        self.passed_since.retain(|level, _| levels.contains(level));
    }
}
