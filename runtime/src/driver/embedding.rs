//! Signalling the host of an embedded loop, which counts as asleep between its turns.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::core::errors::catch;
use crate::core::threads::{Remote, send};
use crate::core::waiting::{Park, Poller};
use crate::core::{Core, Location};
use crate::ground::instant::Instant;

#[derive(Clone)]
pub struct WakeCallback {
    location: Location,
    wake: Arc<dyn Fn() + Send + Sync>,
    /// Whether it has panicked since it last returned.
    is_failing: Arc<AtomicBool>,
}

impl WakeCallback {
    #[track_caller]
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> WakeCallback {
        let location = std::panic::Location::caller();
        WakeCallback { location, wake: Arc::new(wake), is_failing: Arc::default() }
    }

    /// A panic goes to the loop's hook in its next turn. That turn must be asked for, so only the
    /// first of a run of panics does.
    fn call(&self, remote: &Remote) {
        let called = catch(self.location, &*self.wake);
        if !self.is_failing.swap(called.is_err(), Ordering::Relaxed)
            && let Err(caught) = called
        {
            send::command(remote, |core| drop(core.errors().report_panic(caught)));
            self.call(remote);
        }
    }
}

/// A loop that nothing embeds pays for none of this.
#[derive(Default)]
pub struct Embedding {
    /// Whether the host has asked for the loop's descriptor.
    has_descriptor: Cell<bool>,
    watcher: Option<Watcher>,
}

impl Embedding {
    pub fn new(core: &Core, wake: Option<WakeCallback>) -> io::Result<Embedding> {
        let watcher = wake.map(|wake| Watcher::start(core, wake));
        Ok(Embedding { has_descriptor: Cell::new(false), watcher: watcher.transpose()? })
    }

    /// The thread is entering the loop.
    pub fn take_over(&self, core: &Core) {
        core.remote().doorbell().wake_up();
        if let Some(watcher) = &self.watcher {
            watcher.recall(core);
        }
    }

    /// The thread is leaving the loop, which next needs a turn at `deadline` on its own clock.
    pub fn hand_back(&self, core: &Core, deadline: impl FnOnce() -> Instant) {
        let is_quiet = core.remote().doorbell().fall_asleep();
        if self.watcher.is_none() && !self.has_descriptor.get() {
            return;
        }
        let deadline = deadline();
        let is_due = !is_quiet || deadline <= core.clock().now();
        // Virtual time does not pass while the host waits.
        let deadline = if core.clock().as_virtual().is_some() { Instant::NEVER } else { deadline };
        match &self.watcher {
            Some(watcher) if is_due => watcher.wake.call(core.remote()),
            Some(watcher) => watcher.order(Order::Watch(deadline)),
            None if is_due => core.remote().unpark(),
            None => {
                if core.reactor().poller().set_alarm(deadline).is_some_and(|left| left.is_zero()) {
                    core.remote().unpark();
                }
            }
        }
    }

    /// Returns whether this is news.
    #[cfg(unix)]
    pub fn share_descriptor(&self) -> bool {
        !self.has_descriptor.replace(true)
    }

    #[cfg(unix)]
    pub fn has_callback(&self) -> bool {
        self.watcher.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Rest,
    Watch(Instant),
    /// Not an order, but the thread's word that it is in the wait.
    Watching,
    /// Come out of the wait, and do not call the host.
    Return,
    Stop,
}

#[derive(Clone)]
struct Orders(Arc<(Mutex<Order>, Condvar)>);

/// A thread that waits in the loop's place, so that sockets and timers reach a host which can
/// only be woken by a call.
struct Watcher {
    orders: Orders,
    wake: WakeCallback,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    fn start(core: &Core, wake: WakeCallback) -> io::Result<Watcher> {
        let orders = Orders(Arc::new((Mutex::new(Order::Rest), Condvar::new())));
        let (their_orders, their_wake) = (orders.clone(), wake.clone());
        let (poller, remote) = (core.reactor().poller().clone(), core.remote().clone());
        let thread = thread::Builder::new()
            .name("frameloop-watcher".into())
            .spawn(move || watch(&their_orders, &poller, &|| their_wake.call(&remote)))?;
        Ok(Watcher { orders, wake, thread: Some(thread) })
    }

    fn order(&self, order: Order) {
        let (current, changed) = &*self.orders.0;
        *current.lock() = order;
        changed.notify_all();
    }

    /// Returns once the thread has let go of the poller.
    fn recall(&self, core: &Core) {
        let (order, changed) = &*self.orders.0;
        let mut order = order.lock();
        if *order == Order::Watching {
            *order = Order::Return;
            core.remote().unpark();
            changed.wait_while(&mut order, |order| *order == Order::Return);
        }
        *order = Order::Rest;
    }
}

impl Drop for Watcher {
    /// The thread has been recalled by now.
    fn drop(&mut self) {
        self.order(Order::Stop);
        // The thread catches its callback's panics.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn watch(orders: &Orders, poller: &Poller, wake: &dyn Fn()) {
    let (order, changed) = &*orders.0;
    let mut order = order.lock();
    loop {
        changed.wait_while(&mut order, |order| *order == Order::Rest);
        let Order::Watch(deadline) = *order else { return };
        *order = Order::Watching;
        MutexGuard::unlocked(&mut order, || poller.park(deadline));
        let was_recalled = std::mem::replace(&mut *order, Order::Rest) == Order::Return;
        changed.notify_all();
        if !was_recalled {
            MutexGuard::unlocked(&mut order, wake);
        }
    }
}
