//! One virtual time for a loop and its workers.
//!
//! The first loop is the *root*. It alone jumps, once every worker is idle, and then wakes those that
//! are due. While the root is busy or outside its loop, a worker's time passes at the real pace.

use std::cell::OnceCell;
use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;

use super::LONGEST_WAIT;
use crate::core::{Core, Local};
use crate::reactor::sleep::{block, has_work};
use crate::remote::{Reason, Remote};
use crate::util::instant::Instant;
use crate::util::virtual_clock::VirtualClock;

struct Shared {
    now: Instant,
    root: Arc<Remote>,
    /// The real time since which the root has been busy, unless it is asleep.
    root_busy_since: Option<Instant>,
    workers: Slab<Status>,
}

enum Status {
    /// This holds the real time at which the worker last woke.
    Busy(Instant),
    /// This holds the worker's next deadline.
    Idle(Instant, Arc<Remote>),
}

/// A worker's registration with the clock. It must be the last thing that the worker's thread drops.
pub struct Membership {
    shared: Arc<Mutex<Shared>>,
    key: usize,
}

enum Role {
    Root(Arc<Mutex<Shared>>),
    Worker(Arc<Membership>),
}

struct SharedClock(OnceCell<Role>);

impl Local for SharedClock {
    fn new(_: &Core) -> Self {
        SharedClock(OnceCell::new())
    }
}

impl Membership {
    /// Registers a new worker of `parent`, if that is on virtual time.
    pub fn of(parent: &Core) -> Option<Arc<Membership>> {
        super::follow_pause(parent);
        let (now, real_now) = (parent.clock().as_virtual()?.now(), Instant::real_now());
        let become_root = || {
            let (root, root_busy_since) = (parent.remote().clone(), Some(real_now));
            let shared = Shared { now, root, root_busy_since, workers: Slab::new() };
            Role::Root(Arc::new(Mutex::new(shared)))
        };
        let shared = match parent.local::<SharedClock>().0.get_or_init(become_root) {
            Role::Root(shared) => {
                shared.lock().publish(now);
                shared.clone()
            }
            Role::Worker(membership) => membership.shared.clone(),
        };
        let key = shared.lock().workers.insert(Status::Busy(real_now));
        Some(Arc::new(Membership { shared, key }))
    }

    pub fn now(&self) -> Instant {
        self.shared.lock().now
    }

    pub fn join(self: Arc<Self>, worker: &Core) {
        worker.local::<SharedClock>().0.get_or_init(|| Role::Worker(self));
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut shared = self.shared.lock();
        shared.workers.remove(self.key);
        shared.wake_root();
    }
}

impl Shared {
    /// Tells the workers the root's time, and wakes those that are due.
    fn publish(&mut self, now: Instant) {
        self.now = now;
        for (_, status) in &mut self.workers {
            if let Status::Idle(deadline, remote) = status
                && *deadline <= now
            {
                remote.notify(Reason::Wake);
                *status = Status::Busy(Instant::real_now());
            }
        }
    }

    fn wake_root(&self) {
        if self.root_busy_since.is_none() {
            self.root.notify(Reason::Wake);
        }
    }
}

/// Tells the loop's workers of a move of its clock.
pub fn publish(core: &Core) {
    if let Some(Role::Root(shared)) = core.local::<SharedClock>().0.get() {
        shared.lock().publish(core.clock().now());
    }
}

/// Lets the workers of a root whose clock has been resumed go on at the real pace.
#[cfg(feature = "tokio")]
pub fn resume(core: &Core) {
    if let Some(Role::Root(shared)) = core.local::<SharedClock>().0.get() {
        let mut shared = shared.lock();
        (shared.now, shared.root_busy_since) = (core.clock().now(), Some(Instant::ZERO));
        for (_, status) in &shared.workers {
            if let Status::Idle(_, remote) = status {
                remote.notify(Reason::Wake);
            }
        }
    }
}

/// What a root's workers need of its clock.
pub(super) struct Workers {
    pub deadline: Instant,
    /// The real time until which the root waits for those that are busy.
    pub busy_until: Option<Instant>,
}

/// Marks a root as asleep, until `wake_up`.
pub(super) fn begin_sleep(core: &Core, clock: &VirtualClock) -> Workers {
    let mut workers = Workers { deadline: Instant::NEVER, busy_until: None };
    let local = core.local::<SharedClock>();
    let Some(Role::Root(shared)) = local.0.get() else { return workers };
    let mut shared = shared.lock();
    shared.root_busy_since = None;
    shared.publish(clock.now());
    for (_, status) in &shared.workers {
        let busy_since = match status {
            Status::Busy(since) => *since,
            // A worker marks itself as busy before it reads its mail.
            Status::Idle(_, remote) if remote.has_mail() => Instant::real_now(),
            Status::Idle(deadline, _) => {
                workers.deadline = workers.deadline.min(*deadline);
                continue;
            }
        };
        workers.busy_until = workers.busy_until.max(Some(busy_since + LONGEST_WAIT));
    }
    workers
}

pub(super) fn wake_up(core: &Core, clock: &VirtualClock) {
    match core.local::<SharedClock>().0.get() {
        Some(Role::Root(shared)) => {
            let mut shared = shared.lock();
            shared.root_busy_since.get_or_insert_with(Instant::real_now);
            shared.publish(clock.now());
        }
        Some(Role::Worker(membership)) => {
            membership.shared.lock().workers[membership.key] = Status::Busy(Instant::real_now());
        }
        None => {}
    }
}

/// Waits for work, or for the root to reach `deadline`. Returns false if the loop is no worker.
pub(super) fn sleep_as_worker(core: &Core, clock: &VirtualClock, deadline: Instant) -> bool {
    let local = core.local::<SharedClock>();
    let Some(Role::Worker(membership)) = local.0.get() else { return false };
    let really_due = Instant::real_now() + (deadline - clock.now());
    loop {
        let mut shared = membership.shared.lock();
        clock.jump_to(shared.now);
        let busy_since = shared.root_busy_since.unwrap_or_else(Instant::real_now);
        let alone_at = really_due.max(busy_since + LONGEST_WAIT);
        if Instant::real_now() >= alone_at {
            clock.jump_to(deadline);
        }
        if clock.now() >= deadline || has_work(core) {
            return true;
        }
        let old = std::mem::replace(
            &mut shared.workers[membership.key],
            Status::Idle(deadline, core.remote().clone()),
        );
        if let Status::Busy(_) = old {
            shared.wake_root();
        }
        drop(shared);
        block(core, alone_at);
    }
}
