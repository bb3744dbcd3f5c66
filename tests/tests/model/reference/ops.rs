//! What each of a program's operations does.

use std::mem::take;
use std::slice::from_ref;

use super::state::{BACKGROUND, Entry, Kind, Model, Source, Work, level_of};
use crate::program::{Body, MILLISECOND, Op, promise_target, target};

impl Model {
    pub fn apply(&mut self, op: &Op) {
        match op {
            Op::Post(at, body) => {
                self.post(Kind::Closure, Source::Fixed(level_of(*at)), from_ref(body))
            }
            Op::PostToQueue(queue, body) => {
                self.post(Kind::Closure, Source::Queue(*queue), from_ref(body))
            }
            Op::Spawn(at, polls) => self.post(Kind::Future, Source::Fixed(level_of(*at)), polls),
            Op::SpawnUnderSignal(at, polls) => {
                self.under_signal.push(self.made);
                self.post(Kind::Future, Source::Fixed(level_of(*at)), polls);
            }
            Op::Timer(0, body) => self.post(Kind::Timer, Source::default(), from_ref(body)),
            Op::Timer(delay, body) => {
                let (id, due) = (
                    self.add(Kind::Timer, Source::default(), from_ref(body)),
                    self.now + delay * MILLISECOND,
                );
                (self.work(id).due, self.work(id).keeps_alive) = (Some(due), true);
            }
            Op::Microtask(body) => {
                let id = self.add(Kind::Closure, self.scope, from_ref(body));
                self.microtasks.push_back(id);
            }
            Op::Frame(body) => drop(self.add(Kind::Frame, Source::default(), from_ref(body))),
            Op::Idle(timeout, body) => {
                let id = self.add(Kind::IdleCallback, Source::Fixed(BACKGROUND), from_ref(body));
                let due = timeout.map(|timeout| self.now + timeout * MILLISECOND);
                (self.work(id).due, self.work(id).keeps_alive) = (due, true);
                self.queued.push(Entry::IdleCallback(id));
            }
            Op::DiscreteEvent(body) => {
                self.flush_continuous_events();
                let id = self.add(Kind::Closure, Source::Caller, from_ref(body));
                self.queued.push(Entry::Dispatch(vec![id]));
            }
            Op::ContinuousEvent(body) => {
                let id = self.add(Kind::Closure, Source::Caller, from_ref(body));
                self.continuous_events.push(id);
                if self.hidden { self.flush_continuous_events() } else { self.has_had_input = true }
            }
            Op::OnAbort(body) => {
                let id = self.add(Kind::Closure, Source::Caller, from_ref(body));
                self.abort_listeners.push(id);
            }
            Op::Then(back, body) => {
                let id = self.add(Kind::Reaction, self.scope, from_ref(body));
                self.react(*back, id);
            }
            Op::Function(first, rest) => {
                let id =
                    self.add(Kind::Function { takes_wake: false }, self.scope, from_ref(first));
                let work = self.work(id);
                work.bodies.extend(rest.iter().map(|(_, body)| body.clone()));
                work.waits.extend(rest.iter().map(|(wait, _)| wait));
                let _ = self.perform(id);
            }
            _ => self.change(op),
        }
        self.review();
    }

    fn change(&mut self, op: &Op) {
        match *op {
            Op::Promise => self.promises.push(Some(Vec::new())),
            Op::Resolve(back) => {
                let promise = promise_target(self.promises.len(), back);
                self.microtasks.extend(self.promises[promise].take().into_iter().flatten());
            }
            Op::Abort => {
                take(&mut self.under_signal).into_iter().for_each(|id| self.abort(id));
                take(&mut self.abort_listeners).into_iter().for_each(|id| _ = self.perform(id));
            }
            Op::Wake(back) => match self.find(back) {
                Some((id, _)) if self.queued.contains(&Entry::Task(id)) => {}
                Some((id, Kind::Future)) => self.queued.push(Entry::Task(id)),
                Some((id, Kind::Function { takes_wake: true })) => {
                    self.work(id).kind = Kind::Function { takes_wake: false };
                    self.queued.push(Entry::Task(id));
                }
                _ => {}
            },
            Op::Cancel(back) => match self.find(back) {
                Some((id, Kind::Timer | Kind::Frame | Kind::IdleCallback)) => self.remove(id),
                Some((id, _)) => self.abort(id),
                None => {}
            },
            Op::SetPriority(back, to) => {
                if let Some((id, Kind::Future)) = self.find(back) {
                    self.work(id).source = Source::Fixed(level_of(to));
                    if self.running == Some(id) {
                        self.scope = self.work(id).source;
                    }
                }
            }
            Op::SetKeepAlive(back, keeps_alive) => {
                if let Some((id, Kind::Future | Kind::Timer)) = self.find(back) {
                    self.work(id).keeps_alive = keeps_alive;
                }
            }
            Op::SetQueuePriority(queue, to) => self.queue_levels[queue] = level_of(to),
            Op::SetPaused(queue, is_paused) => self.paused[queue] = is_paused,
            Op::SetHidden(is_hidden) => {
                if std::mem::replace(&mut self.hidden, is_hidden) != is_hidden {
                    self.flush_continuous_events();
                    self.queued.push(Entry::VisibilityChange);
                }
            }
            Op::Advance(time) => self.now += time * MILLISECOND,
            Op::Quit => self.quit = true,
            _ => unreachable!("{op:?} makes work, or ends the body"),
        }
    }

    fn abort(&mut self, id: usize) {
        if let Some(work) = self.pending.get_mut(&id).filter(|work| work.kind == Kind::Future) {
            let mut work =
                Work { bodies: Default::default(), waits: take(&mut work.waits), ..*work };
            self.remove(id);
            (work.kind, work.keeps_alive) = (Kind::Aborted, true);
            self.pending.insert(id, work);
            self.queued.push(Entry::Task(id));
        }
    }

    /// Work that is in no queue, and does not keep the loop alive.
    fn add(&mut self, kind: Kind, source: Source, bodies: &[Body]) -> usize {
        let (bodies, waits) = (bodies.to_vec().into(), Default::default());
        let work = Work { kind, source, bodies, waits, due: None, keeps_alive: false };
        self.pending.insert(self.made, work);
        self.made += 1;
        self.made - 1
    }

    fn post(&mut self, kind: Kind, source: Source, bodies: &[Body]) {
        let id = self.add(kind, source, bodies);
        self.work(id).keeps_alive = true;
        self.queued.push(Entry::Task(id));
    }

    fn find(&self, back: usize) -> Option<(usize, Kind)> {
        let id = target(self.made, back)?;
        Some((id, self.pending.get(&id)?.kind))
    }
}
