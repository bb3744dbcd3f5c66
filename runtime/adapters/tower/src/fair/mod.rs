//! Sharing threads between tenants.
//!
//! Each task of a tenant has a ticket, which takes the task's wakes. A woken task waits in line for
//! its place and priority, and the runtime hears of it only when it is given a turn. So the runtime's
//! own queues, which go by age, never hold more of these tasks than there are threads to run them.

mod ledger;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use frameloop::supervision::{Cause, Place, Supervisor};
use frameloop::time::Instant;
use frameloop::{Priority, thread};
use ledger::{Ledger, TaskKey};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::run_times::RunTimes;

/// Whom a request belongs to.
#[derive(Clone, Copy)]
pub struct Tenant {
    pub key: TenantKey,
    pub weight: u32,
}

/// A secret hash of the user's key, whose own code must not run under a lock.
pub type TenantKey = u128;

#[derive(Default)]
pub struct Scheduler {
    ledger: Mutex<Ledger>,
    /// Tells a thread that is being kept for a tenant that some task has been woken.
    has_woken: Condvar,
}

impl Scheduler {
    /// The ticket for a request's own task. Until that has run for `seniority`, a yield does not put
    /// it behind the tenant's later requests.
    pub fn ticket(
        self: &Arc<Self>,
        Tenant { key, weight }: Tenant,
        seniority: Duration,
        children: Arc<RunTimes>,
    ) -> Arc<Ticket> {
        let mut ledger = self.ledger.lock();
        let task = ledger.add(key, seniority);
        ledger.set_weight(key, weight);
        Arc::new(Ticket {
            scheduler: self.clone(),
            tenant: key,
            task,
            role: Role::Request,
            children,
        })
    }

    /// Unlocks the ledger, and wakes the tasks that it has given a turn.
    fn release(mut ledger: MutexGuard<'_, Ledger>) {
        let granted = ledger.take_granted();
        drop(ledger);
        for waker in granted {
            waker.wake();
        }
    }

    fn update(&self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.ledger.lock();
        change(&mut ledger);
        Scheduler::release(ledger);
        self.has_woken.notify_all();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Request,
    Child,
}

pub struct Ticket {
    scheduler: Arc<Scheduler>,
    tenant: TenantKey,
    task: TaskKey,
    role: Role,
    /// The run times of what the request has started.
    children: Arc<RunTimes>,
}

impl Ticket {
    /// A request's own task is a child of that request's task in a layer further out.
    fn count_poll(&self, place: Option<Place>, change: i32) {
        let times = match self.role {
            Role::Request => self.children.outer(),
            Role::Child => Some(&*self.children),
        };
        if let Some((times, place)) = times.zip(place) {
            times.count_poll(place, change);
        }
    }
}

impl Supervisor for Ticket {
    fn place(&self, place: Place, priority: Priority) {
        let threads = if place == Place::Pool { thread::offload_threads() } else { 1 };
        self.scheduler.update(|ledger| ledger.place(self.task, (place, priority), threads));
    }

    fn poll(
        self: Arc<Self>,
        cause: Cause,
        cx: &mut Context<'_>,
        poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>,
    ) -> Poll<()> {
        let mut waker = Some(cx.waker().clone());
        let mut ledger = self.scheduler.ledger.lock();
        let (has_turn, place) = (ledger.begin(self.task, &mut waker), ledger.place_of(self.task));
        Scheduler::release(ledger);
        if !has_turn && cause != Cause::Due {
            return Poll::Pending;
        }
        self.count_poll(place, 1);
        let mut turn =
            Turn { ticket: &self, place, started: Instant::now(), polled: Poll::Ready(()) };
        turn.polled = poll(&mut Context::from_waker(&Waker::from(self.clone())));
        turn.polled
    }

    fn child(&self) -> Arc<dyn Supervisor> {
        let task = self.scheduler.ledger.lock().add(self.tenant, Duration::ZERO);
        let (scheduler, children) = (self.scheduler.clone(), self.children.clone());
        Arc::new(Ticket { scheduler, tenant: self.tenant, task, role: Role::Child, children })
    }

    fn end(&self) {
        let mut waker = None;
        self.scheduler.update(|ledger| waker = ledger.remove(self.task));
    }
}

impl Wake for Ticket {
    fn wake(self: Arc<Self>) {
        self.scheduler.update(|ledger| ledger.wake(self.task));
    }
}

/// Charges for a poll and passes the thread on, even after a panic.
struct Turn<'a> {
    ticket: &'a Ticket,
    place: Option<Place>,
    started: Instant,
    polled: Poll<()>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Ticket { scheduler, task, role, .. } = self.ticket;
        let ran = self.started.elapsed();
        self.ticket.count_poll(self.place, -1);
        let mut ledger = scheduler.ledger.lock();
        let Some(line) = ledger.finish(*task, ran, self.polled) else {
            return Scheduler::release(ledger);
        };
        // A tenant with one connection asks again just after its answer. Were the thread given away
        // at once, that tenant would always wait for the whole of another's poll. A child's result is
        // not out until this returns, so nothing could come of waiting after one.
        if *role == Role::Request || self.polled.is_pending() {
            let since = std::time::Instant::now();
            while let Some(longest) = ledger.anticipation(*task, line)
                && !scheduler.has_woken.wait_until(&mut ledger, since + longest).timed_out()
            {
            }
            ledger.spend_anticipation(line, since.elapsed());
        }
        ledger.free_thread(line);
        Scheduler::release(ledger);
    }
}
