//! Waiting in the loop's poller on another thread.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::core::Core;
use crate::reactor::{Park, Poller};
use crate::util::instant::Instant;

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

/// A thread that waits in the loop's place, for whoever can only be woken by a call.
pub struct Watcher {
    orders: Orders,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub fn start(core: &Core, wake: impl Fn() + Send + 'static) -> io::Result<Watcher> {
        let orders = Orders(Arc::new((Mutex::new(Order::Rest), Condvar::new())));
        let (their_orders, poller) = (orders.clone(), core.reactor().poller().clone());
        let thread = thread::Builder::new()
            .name("frameloop-watcher".into())
            .spawn(move || watch(&their_orders, &poller, &wake))?;
        Ok(Watcher { orders, thread: Some(thread) })
    }

    /// Has `wake` called once, at the next event or at `deadline`.
    pub fn watch(&self, deadline: Instant) {
        self.order(Order::Watch(deadline));
    }

    fn order(&self, order: Order) {
        let (current, changed) = &*self.orders.0;
        *current.lock() = order;
        changed.notify_all();
    }

    /// Returns once the thread has let go of the poller.
    pub fn recall(&self, core: &Core) {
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
        // `wake` catches its own panics.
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
