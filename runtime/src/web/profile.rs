//! Whose ordering a loop follows, and the queues of Node's phases.

use std::cell::OnceCell;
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

const NAMES: [&str; 5] = ["timers", "pending", "prepare", "check", "close"];

/// The queues of Node's phases, which only that profile creates. They are paused, so that the
/// selector never picks from them, and each is drained by its phase.
#[derive(Default)]
pub struct Phases(OnceCell<[Rc<Queue>; NAMES.len()]>);

impl Phases {
    pub fn queue(&self, core: &Core, phase: PhaseQueue) -> &Rc<Queue> {
        &self.all(core)[phase as usize]
    }

    pub fn all(&self, core: &Core) -> &[Rc<Queue>; NAMES.len()] {
        self.0.get_or_init(|| {
            NAMES.map(|name| {
                let queue = queue_control::create(core, name, Priority::default());
                queue_control::pause(core, &queue);
                queue
            })
        })
    }
}

pub fn adopt(core: &Core, profile: Profile) {
    if profile == Profile::Node {
        Web::of(core).profile.set(profile);
    }
}

pub fn of(core: &Core) -> Profile {
    Web::of(core).profile.get()
}

impl Web {
    /// Where the callbacks of `phase` wait. A browser has no phases, so there it is the default queue.
    pub(super) fn scope(&self, core: &Core, phase: PhaseQueue) -> Scope {
        match self.profile.get() {
            Profile::Browser => Scope::default(),
            Profile::Node => Scope::in_queue(self.phases.queue(core, phase).clone()),
        }
    }
}

pub fn is_phase(core: &Core, scope: &Scope) -> bool {
    let Some((web, queue)) = core.existing_local::<Web>().zip(scope.queue.as_ref()) else {
        return false;
    };
    web.phases.0.get().is_some_and(|phases| phases.iter().any(|phase| Rc::ptr_eq(phase, queue)))
}
