//! Whose ordering a loop follows, and the queues of Node's phases.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::core::{Core, Local};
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

/// Only a loop of the Node profile has this. The queues are paused, so that the selector never
/// serves them, and each is emptied by its phase.
pub struct Phases(OnceCell<[Rc<Queue>; NAMES.len()]>);

impl Local for Phases {
    fn new(_: &Core) -> Self {
        Phases(OnceCell::new())
    }
}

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
        core.local::<Phases>();
    }
}

pub fn of(core: &Core) -> Profile {
    core.existing_local::<Phases>().map_or(Profile::Browser, |_| Profile::Node)
}

/// Where the callbacks of `phase` wait. A browser has no phases, so there it is the default queue.
pub fn scope(core: &Core, phase: PhaseQueue) -> Scope {
    let queue = core.existing_local::<Phases>().map(|phases| phases.queue(core, phase).clone());
    Scope { queue, ..Scope::default() }
}

pub fn is_phase(core: &Core, scope: &Scope) -> bool {
    let phases = core.existing_local::<Phases>().zip(scope.queue.as_ref());
    phases.is_some_and(|(phases, queue)| phases.all(core).iter().any(|it| Rc::ptr_eq(it, queue)))
}
