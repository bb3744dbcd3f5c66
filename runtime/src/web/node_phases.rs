//! One turn of the loop, in libuv's order.

use crate::core::Core;
use crate::event_loop::pacing::FrameSchedule;
use crate::event_loop::turn::{idle_or_sleep, is_out_of_work};
use crate::reactor::{Burst, intake};
use crate::sched::run;
use crate::sched::selector::PriorityMask;
use crate::util::instant::Instant;
use crate::web::Web;
use crate::web::frame::update::render_if_due;
use crate::web::node_lists;
use crate::web::profile::PhaseQueue;

/// Whether a callback waits for its phase, so that the loop must not sleep. An immediate that does
/// not keep the loop alive does not count.
pub fn has_phase_work(core: &Core) -> bool {
    let (tasks, web) = (core.tasks(), Web::of(core));
    let Some(queues) = web.phase_queues.get() else { return false };
    let immediates = &queues[PhaseQueue::Check as usize];
    queues.iter().any(|queue| {
        tasks.depth(queue) > 0
            && (queue.id() != immediates.id()
                || queue.any_member(|index| tasks.keeps_alive(tasks.id_at(index))))
    })
}

pub struct Iteration<'a> {
    pub core: &'a Core,
    pub schedule: &'a FrameSchedule,
    /// This ends an iteration early.
    pub is_stopped: &'a dyn Fn() -> bool,
    /// While this holds, the loop does not sleep.
    pub is_over: &'a dyn Fn() -> bool,
}

impl Iteration<'_> {
    /// Goes once round the phases, and sleeps no later than `limit`.
    #[inline(never)]
    pub fn run(&self, limit: Instant) {
        self.timers();
        self.after_timers(limit);
    }

    /// Repeats the phases until `is_over`. As in libuv, that is checked only after the timers, so an
    /// iteration that has begun also runs the callbacks that do not keep the loop alive.
    #[inline(never)]
    pub fn repeat(&self) {
        let mut goes_on = !(self.is_over)();
        if goes_on {
            self.timers();
        }
        while goes_on {
            self.after_timers(Instant::NEVER);
            self.timers();
            goes_on = !(self.is_over)();
        }
    }

    fn timers(&self) {
        if !(self.is_stopped)() {
            self.take_in(intake::timers, &[Burst::Timers]);
            self.run_phase(PhaseQueue::Timers);
        }
    }

    fn after_timers(&self, limit: Instant) {
        self.run_phase(PhaseQueue::Pending);
        self.run_phase(PhaseQueue::Prepare);
        if !(self.is_stopped)() {
            render_if_due(self.core, self.schedule);
        }
        self.poll(limit);
        self.run_phase(PhaseQueue::Check);
        self.run_phase(PhaseQueue::Close);
    }

    fn run_phase(&self, phase: PhaseQueue) {
        let Iteration { core, is_stopped, .. } = *self;
        let web = Web::of(core);
        let queue = web.phase_queue(phase).expect("the Node profile has a queue for each phase");
        let fence = core.tasks().fence(core.now());
        let of_same_delay = || core.tasks().pick_if_queued(node_lists::next_of_same_delay(core)?);
        while !is_stopped()
            && let Some(picked) = of_same_delay().or_else(|| core.tasks().pick_from(queue, fence))
        {
            run::task(core, &picked);
        }
    }

    fn poll(&self, limit: Instant) {
        let Iteration { core, is_stopped, .. } = *self;
        if is_stopped() {
            return;
        }
        self.take_in(intake::from_threads, &[Burst::Wakes, Burst::Commands]);
        if is_out_of_work(core) && !has_phase_work(core) && !(self.is_over)() {
            idle_or_sleep(core, limit);
            self.take_in(intake::from_threads, &[Burst::Wakes, Burst::Commands]);
        }
        self.take_in(intake::io, &[Burst::Sockets]);
        intake::driver(core);
        run::backlog(core, PriorityMask::AboveIdle, is_stopped);
    }

    /// Takes in the whole of a burst, and runs urgent tasks between its batches.
    fn take_in(&self, take_batch: fn(&Core), bursts: &[Burst]) {
        let Iteration { core, is_stopped, .. } = *self;
        take_batch(core);
        while bursts.iter().any(|&burst| core.next_check().is_behind_with(burst)) && !is_stopped() {
            run::backlog(core, PriorityMask::Urgent, is_stopped);
            // Urgent work may come from any source.
            intake::everything(core);
        }
    }
}
