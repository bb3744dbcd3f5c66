//! Locks that keep urgent work first.
//!
//! ```
//! use std::rc::Rc;
//!
//! use frameloop::scheduler::current_priority;
//! use frameloop::sync::Mutex;
//! use frameloop::{Priority, spawn_at, yield_now};
//!
//! frameloop::block_on(async {
//!     let account = Rc::new(Mutex::new(100));
//!     let shared = account.clone();
//!     let guard = account.lock().await;
//!     let order = spawn_at(Priority::Input, async move { *shared.lock().await -= 1 });
//!     yield_now().await;
//!     // The order is waiting for this task, which therefore runs at the order's priority.
//!     assert_eq!(current_priority(), Priority::Input);
//!     drop(guard);
//!     assert_eq!(current_priority(), Priority::UserVisible);
//!     order.await.unwrap();
//! });
//! ```
//!
//! Waiters are served by priority and then by age, and the loop's
//! [starvation limit](crate::Builder::starvation_limit) applies to them as it does to tasks.
//!
//! A task that holds a lock or a permit *inherits* the priority of the most urgent waiter, until it
//! lets go or that waiter leaves. It passes that boost on to the holders of whatever it waits for in
//! turn, to its [groups](crate::TaskGroup) and to its
//! [wrappers](crate::scheduler::with_priority). A task in a paused queue stays paused.
//!
//! A waiter that does not take the lock when its turn comes holds nobody up. If its future is no
//! longer polled, or its queue is paused, the lock goes to the next waiter. It keeps its age for when
//! it is polled again.
//!
//! The locks work on any thread and any executor, and a holder inherits from waiters on other threads
//! too. A waiter outside any loop has the default priority.

mod acquisition;
mod inheritance;
mod ledger;
#[cfg(all(test, frameloop_loom))]
mod locks_loom;
mod mutex;
mod offer_timer;
mod offers;
mod owner;
mod permits;
mod rw_lock;
mod semaphore;
mod state;

pub use mutex::{Mutex, MutexGuard, OwnedMutexGuard};
pub use rw_lock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
pub use semaphore::{Closed, OwnedSemaphorePermit, Semaphore, SemaphorePermit};
