//! One virtual time for a loop and its workers.
//!
//! The first loop *leads*: it alone jumps, once every worker is idle, and then wakes those that are
//! due. While the leader is busy or outside its loop, a worker's time passes at the real pace.

use std::cell::OnceCell;
use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;

use super::PATIENCE;
use crate::core::{Core, Local};
use crate::reactor::sleep::{block, has_work};
use crate::remote::{Reason, Remote};
use crate::util::instant::Instant;
use crate::util::virtual_clock::VirtualClock;

struct Shared {
    now: Instant,
    leader: Arc<Remote>,
    /// The real time since which the leader has been busy, unless it is asleep.
    leader_busy_since: Option<Instant>,
    workers: Slab<Status>,
}

enum Status {
    /// This holds the real time at which the worker last woke.
    Busy(Instant),
    /// This holds the worker's next deadline.
    Idle(Instant, Arc<Remote>),
}

/// A worker's place on its parent's clock. It must be the last thing that the worker's thread drops.
pub struct Seat {
    shared: Arc<Mutex<Shared>>,
    key: usize,
}

enum Role {
    Leader(Arc<Mutex<Shared>>),
    Worker(Arc<Seat>),
}

struct SharedClock(OnceCell<Role>);

impl Local for SharedClock {
    fn new(_: &Core) -> Self {
        SharedClock(OnceCell::new())
    }
}

impl Seat {
    /// A seat for a new worker of `parent`, if that is on virtual time.
    pub fn beside(parent: &Core) -> Option<Arc<Seat>> {
        let (now, real_now) = (parent.clock().as_virtual()?.now(), Instant::real_now());
        let lead = || {
            let (leader, leader_busy_since) = (parent.remote().clone(), Some(real_now));
            let shared = Shared { now, leader, leader_busy_since, workers: Slab::new() };
            Role::Leader(Arc::new(Mutex::new(shared)))
        };
        let shared = match parent.local::<SharedClock>().0.get_or_init(lead) {
            Role::Leader(shared) => {
                shared.lock().publish(now);
                shared.clone()
            }
            Role::Worker(seat) => seat.shared.clone(),
        };
        let key = shared.lock().workers.insert(Status::Busy(real_now));
        Some(Arc::new(Seat { shared, key }))
    }

    pub fn now(&self) -> Instant {
        self.shared.lock().now
    }

    pub fn take(self: Arc<Self>, worker: &Core) {
        worker.local::<SharedClock>().0.get_or_init(|| Role::Worker(self));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut shared = self.shared.lock();
        shared.workers.remove(self.key);
        shared.wake_leader();
    }
}

impl Shared {
    /// Tells the workers the leader's time, and wakes those that are due.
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

    fn wake_leader(&self) {
        if self.leader_busy_since.is_none() {
            self.leader.notify(Reason::Wake);
        }
    }
}

/// Tells the loop's workers of a move of its clock.
pub fn publish(core: &Core) {
    if let Some(Role::Leader(shared)) = core.local::<SharedClock>().0.get() {
        shared.lock().publish(core.clock().now());
    }
}

/// What a leader's workers need of its clock.
pub(super) struct Survey {
    pub deadline: Instant,
    /// The real time until which the leader waits for those that are busy.
    pub busy_until: Option<Instant>,
}

/// Marks a leader as asleep, until `wake_up`.
pub(super) fn survey(core: &Core, clock: &VirtualClock) -> Survey {
    let mut survey = Survey { deadline: Instant::NEVER, busy_until: None };
    let local = core.local::<SharedClock>();
    let Some(Role::Leader(shared)) = local.0.get() else { return survey };
    let mut shared = shared.lock();
    shared.leader_busy_since = None;
    shared.publish(clock.now());
    for (_, status) in &shared.workers {
        let busy_since = match status {
            Status::Busy(since) => *since,
            // A worker marks itself as busy before it reads its mail.
            Status::Idle(_, remote) if remote.has_mail() => Instant::real_now(),
            Status::Idle(deadline, _) => {
                survey.deadline = survey.deadline.min(*deadline);
                continue;
            }
        };
        survey.busy_until = survey.busy_until.max(Some(busy_since + PATIENCE));
    }
    survey
}

pub(super) fn wake_up(core: &Core, clock: &VirtualClock) {
    match core.local::<SharedClock>().0.get() {
        Some(Role::Leader(shared)) => {
            let mut shared = shared.lock();
            shared.leader_busy_since = Some(Instant::real_now());
            shared.publish(clock.now());
        }
        Some(Role::Worker(seat)) => {
            seat.shared.lock().workers[seat.key] = Status::Busy(Instant::real_now());
        }
        None => {}
    }
}

/// Waits for work, or for the leader to reach `deadline`. Returns false if the loop is no worker.
pub(super) fn sleep_as_worker(core: &Core, clock: &VirtualClock, deadline: Instant) -> bool {
    let local = core.local::<SharedClock>();
    let Some(Role::Worker(seat)) = local.0.get() else { return false };
    let really_due = Instant::real_now() + (deadline - clock.now());
    loop {
        let mut shared = seat.shared.lock();
        clock.jump_to(shared.now);
        let busy_since = shared.leader_busy_since.unwrap_or_else(Instant::real_now);
        let alone_at = really_due.max(busy_since + PATIENCE);
        if Instant::real_now() >= alone_at {
            clock.jump_to(deadline);
        }
        if clock.now() >= deadline || has_work(core) {
            return true;
        }
        let old = std::mem::replace(
            &mut shared.workers[seat.key],
            Status::Idle(deadline, core.remote().clone()),
        );
        if let Status::Busy(_) = old {
            shared.wake_leader();
        }
        drop(shared);
        block(core, alone_at);
    }
}
