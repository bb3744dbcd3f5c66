//! The rules of docs/scheduling.md, with lists and linear searches.

mod frames;
mod idle;
mod ops;
mod selection;
mod state;
mod work;

use state::{DEFAULT, IDLE, INPUT, Model, Source};

use crate::program::{MILLISECOND, QUEUES, Seen, Step};

pub fn run(steps: &[Step], starvation_limit: Option<u64>, task_ends: Vec<u64>) -> Vec<Seen> {
    let starvation_limit = starvation_limit.map(|limit| limit * MILLISECOND);
    let queue_levels = [DEFAULT; QUEUES];
    let promises = vec![Some(Vec::new())];
    let mut model = Model { starvation_limit, queue_levels, promises, ..Model::default() };
    model.task_ends = task_ends.into();
    for step in steps {
        match step {
            Step::Enter(op) => {
                model.scope = Source::default();
                model.apply(op);
                model.checkpoint();
            }
            Step::Turn { timeout } => {
                model.turn(model.now + timeout * MILLISECOND);
                let quit = std::mem::take(&mut model.quit);
                let (at, held, finished) =
                    (model.now, model.pending.len(), !quit && !model.is_alive());
                model.seen.push(Seen::Turned { at, held, quit, finished });
            }
        }
    }
    model.seen
}

impl Model {
    fn turn(&mut self, limit: u64) {
        let was_alive = self.is_alive();
        let is_over = |model: &Model| model.quit || was_alive && !model.is_alive();
        self.take_in_timers();
        if self.quit {
            return;
        }
        self.run_task(if self.is_frame_due() { INPUT } else { IDLE - 1 });
        if is_over(self) {
            return;
        }
        self.take_in_timers();
        self.render_if_due();
        if !self.has_task_up_to(IDLE - 1) && !is_over(self) {
            self.starved.clear();
            if !self.run_idle_work() {
                let deadlines = self.next_deadline().into_iter().chain(self.next_idle_chance());
                self.now = self.now.max(deadlines.fold(limit, u64::min));
            }
            self.take_in_timers();
        }
    }

    fn is_alive(&self) -> bool {
        self.wants_frame()
            || self.queued.iter().any(|entry| entry.work().is_none())
            || self.pending.values().any(|work| work.keeps_alive)
    }
}
