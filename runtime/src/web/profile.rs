//! Whose ordering a loop follows, and the queues of Node's phases.

use std::rc::Rc;

use super::Web;
use crate::core::Core;
use crate::sched::priority::Priority;
use crate::sched::{Queue, Scope, queue_control};

/// Whose ordering a loop follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// Chromium's: one task at a time, by priority and age.
    #[default]
    Browser,
    /// Node's: libuv's phases in rotation. See [`node`](crate::node).
    Node,
}

/// Those of libuv's phases that have callbacks of their own.
#[derive(Clone, Copy)]
pub enum PhaseQueue {
    Timers,
    Pending,
    Prepare,
    Check,
    Close,
}

pub(super) const PHASE_NAMES: [&str; 5] = ["timers", "pending", "prepare", "check", "close"];

/// Gives a new loop its profile. The queues of Node's phases are paused, so that the selector never
/// picks from them, and each is drained by its phase.
pub fn adopt(core: &Core, profile: Profile) {
    if profile == Profile::Node {
        let queues = PHASE_NAMES.map(|name| {
            let queue = queue_control::create(core, name, Priority::default());
            queue_control::pause(core, &queue);
            queue
        });
        Web::of(core).phase_queues.get_or_init(|| queues);
    }
}

pub fn of(core: &Core) -> Profile {
    Web::of(core).profile()
}

impl Web {
    pub(super) fn profile(&self) -> Profile {
        if self.phase_queues.get().is_some() { Profile::Node } else { Profile::Browser }
    }

    pub(super) fn phase_queue(&self, phase: PhaseQueue) -> Option<&Rc<Queue>> {
        Some(&self.phase_queues.get()?[phase as usize])
    }

    /// Where the callbacks of `phase` wait. A browser has no phases, so there it is the default queue.
    pub(super) fn scope(&self, phase: PhaseQueue) -> Scope {
        self.phase_queue(phase).cloned().map(Scope::in_queue).unwrap_or_default()
    }
}

pub fn is_phase(core: &Core, scope: &Scope) -> bool {
    let Some((web, queue)) = core.existing_local::<Web>().zip(scope.queue.as_ref()) else {
        return false;
    };
    web.phase_queues.get().into_iter().flatten().any(|phase| Rc::ptr_eq(phase, queue))
}
