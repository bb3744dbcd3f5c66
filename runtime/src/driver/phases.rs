//! One turn of the loop, in libuv's order.

use super::turn::idle_or_sleep;
use crate::core::Core;
use crate::core::queue::Queue;
use crate::frame::update::render_if_due;
use crate::ground::instant::Instant;
use crate::ground::selector::Reach;
use crate::node::Phases;
use crate::time::web::WebTimers;

/// Goes once round the phases, unless `is_over` ends that early. It sleeps no later than `limit`.
#[inline(never)]
pub fn turn(core: &Core, limit: Instant, is_over: &dyn Fn() -> bool) {
    let (timers, phases) = (core.local::<WebTimers>(), core.local::<Phases>());
    let iteration = Iteration { core, is_over };

    core.fire_ripe_timers(core.synchronize());
    iteration.run_phase(&timers.queue);
    iteration.run_phase(&phases.pending);
    iteration.run_phase(&phases.prepare);
    iteration.render();
    iteration.poll(limit);
    iteration.run_phase(&phases.check);
    iteration.run_phase(&phases.close);
}

/// Whether a callback waits for its phase, and so must not be kept waiting by a sleep.
pub fn has_phase_work(core: &Core) -> bool {
    let (timers, phases) = (core.local::<WebTimers>(), core.local::<Phases>());
    let queues = [&timers.queue, &phases.pending, &phases.prepare, &phases.check, &phases.close];
    let table = core.table.borrow();
    queues.iter().any(|queue| table.selector.depth(queue.id) > 0)
}

struct Iteration<'a> {
    core: &'a Core,
    is_over: &'a dyn Fn() -> bool,
}

impl Iteration<'_> {
    fn run_phase(&self, queue: &Queue) {
        let fence = self.core.fence();
        while !(self.is_over)() && self.core.run_task_from(queue.id, fence) {}
    }

    fn render(&self) {
        if !(self.is_over)() {
            render_if_due(self.core);
        }
    }

    fn poll(&self, limit: Instant) {
        let core = self.core;
        if (self.is_over)() {
            return;
        }
        core.take_in_posts();
        if !core.has_runnable(Reach::AboveIdle) && !has_phase_work(core) && !(self.is_over)() {
            idle_or_sleep(core, limit);
            core.take_in_posts();
        }
        core.poll_io_if_due(core.synchronize());
        core.run_tasks_queued_so_far(Reach::AboveIdle, self.is_over);
    }
}
