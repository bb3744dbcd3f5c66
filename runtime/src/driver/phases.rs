//! One turn of the loop, in libuv's order.

use super::turn::{idle_or_sleep, is_out_of_work};
use crate::core::Core;
use crate::core::scheduling::run;
use crate::core::waiting::{Burst, intake};
use crate::frame::update::render_if_due;
use crate::ground::instant::Instant;
use crate::ground::selector::Reach;
use crate::pacing::Pacer;
use crate::profile::{self, PhaseQueue, Phases};

/// Goes once round the phases, unless `is_over` ends that early. It sleeps no later than `limit`.
#[inline(never)]
pub fn turn(core: &Core, pacer: &Pacer, limit: Instant, is_over: &dyn Fn() -> bool) {
    let iteration = Iteration { core, is_over };
    iteration.take_in(intake::timers, &[Burst::Timers]);
    iteration.run_phase(PhaseQueue::Timers);
    iteration.run_phase(PhaseQueue::Pending);
    iteration.run_phase(PhaseQueue::Prepare);
    if !is_over() {
        render_if_due(core, pacer);
    }
    iteration.poll(limit);
    iteration.run_phase(PhaseQueue::Check);
    iteration.run_phase(PhaseQueue::Close);
}

/// Whether a callback waits for its phase, and so must not be kept waiting by a sleep.
pub fn has_phase_work(core: &Core) -> bool {
    core.local::<Phases>().all(core).iter().any(|queue| core.tasks().depth(queue.id()) > 0)
}

struct Iteration<'a> {
    core: &'a Core,
    is_over: &'a dyn Fn() -> bool,
}

impl Iteration<'_> {
    fn run_phase(&self, phase: PhaseQueue) {
        let Iteration { core, is_over } = *self;
        let (queue, fence) = (profile::queue(core, phase).id(), core.tasks().fence(core.now()));
        while !is_over()
            && let Some(picked) = core.tasks().pick_from(queue, fence)
        {
            run::task(core, picked);
        }
    }

    fn poll(&self, limit: Instant) {
        let Iteration { core, is_over } = *self;
        if is_over() {
            return;
        }
        self.take_in(intake::from_threads, &[Burst::Wakes, Burst::Commands]);
        if is_out_of_work(core) && !has_phase_work(core) && !is_over() {
            idle_or_sleep(core, limit);
            self.take_in(intake::from_threads, &[Burst::Wakes, Burst::Commands]);
        }
        self.take_in(intake::io, &[Burst::Sockets]);
        run::backlog(core, Reach::AboveIdle, is_over);
    }

    /// Takes in the whole of a burst, with the urgent tasks between its pieces.
    fn take_in(&self, piece: fn(&Core), bursts: &[Burst]) {
        let Iteration { core, is_over } = *self;
        piece(core);
        while bursts.iter().any(|&burst| core.lookout().is_behind_with(burst)) && !is_over() {
            run::backlog(core, Reach::Urgent, is_over);
            // Urgent work may come from any source.
            intake::everything(core);
        }
    }
}
