//! The tokio runtimes that a loop's offloaded futures and lowered jobs see, one for each class of
//! thread.
//!
//! The loop's own runtime would run whatever they spawn on the loop's thread. The futures themselves
//! are not tokio's tasks, since tokio has no priorities, and one long poll can hold up its timers.

use std::cell::RefCell;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use super::pool::{Class, OFFLOAD};
use crate::core::shutdown::{self, Awaited};
use crate::core::{Core, Local, context};
use crate::reactor::ThreadContext;
use crate::remote::{OffLoop, Remote};
use crate::sched::priority::Priority;
use crate::sys::threads;

/// The context in which each `Class` of thread runs the loop's offloaded futures.
pub fn contexts(core: &Core) -> [ThreadContext; 2] {
    if core.parker().driver().is_none() {
        return [(); 2].map(|()| core.parker().thread_context());
    }
    core.local::<Runtimes>().0.borrow().clone().map(|runtime| {
        ThreadContext::new(move |f| {
            let handle = runtime.handle();
            let _entered = handle.enter();
            f();
        })
    })
}

/// Returns a function that makes the loop in which it is called use the current loop's runtimes, in
/// place of its own. The current loop must outlive that one.
pub fn share_runtimes() -> impl FnOnce() + Send {
    let shared =
        context::with("share_runtimes", |core| core.local::<Runtimes>().0.borrow().clone());
    || context::with("share_runtimes", |core| drop(core.local::<Runtimes>().0.replace(shared)))
}

struct Runtimes(RefCell<[Arc<LazyRuntime>; 2]>);

/// A runtime that is started by the first poll that needs it, and so by a thread of its own class.
struct LazyRuntime {
    remote: Arc<Remote>,
    priority: Priority,
    /// The handle outlasts the runtime, since a last poll may still enter it.
    started: Mutex<Option<(Handle, Option<Runtime>)>>,
}

impl LazyRuntime {
    fn handle(&self) -> Handle {
        let start = || {
            let runtime = self.start();
            (runtime.handle().clone(), Some(runtime))
        };
        self.started.lock().get_or_insert_with(start).0.clone()
    }

    /// A panic here counts as the job's.
    fn start(&self) -> Runtime {
        let (remote, priority) = (self.remote.clone(), self.priority);
        let prepare = move || {
            Class::of(priority).adopt();
            let (remote, should_yield) = (remote.clone(), Box::new(|| false));
            // The context lasts as long as the thread.
            std::mem::forget(
                OffLoop { remote, task: None, priority, virtual_now: None, should_yield }.enter(),
            );
        };
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(OFFLOAD.get().limit()).thread_name("frameloop-tokio");
        let runtime = builder.on_thread_start(prepare).enable_all().build();
        runtime.unwrap_or_else(|error| panic!("frameloop: cannot start tokio for a pool: {error}"))
    }
}

impl Local for Runtimes {
    fn new(core: &Core) -> Self {
        Runtimes(RefCell::new([Priority::default(), Priority::Background].map(|priority| {
            Arc::new(LazyRuntime { remote: core.remote().clone(), priority, started: None.into() })
        })))
    }

    fn release(&self, core: &Core) {
        for lazy in self.0.borrow().iter().filter(|lazy| lazy.remote.id() == core.id()) {
            let Some(runtime) =
                lazy.started.lock().as_mut().and_then(|(_, runtime)| runtime.take())
            else {
                continue;
            };
            // Dropping a runtime waits for its polls, which must count against the loop's time limit.
            if let Ok(thread) = threads::spawn("frameloop-tokio", move || drop(runtime)) {
                shutdown::wait_for(core, move || (!thread.is_finished()).then_some(Awaited::Job));
            }
        }
    }
}

impl Drop for LazyRuntime {
    /// A poll that was under way as the loop was dropped may have started the runtime since.
    fn drop(&mut self) {
        if let Some((_, Some(runtime))) = self.started.get_mut().take() {
            runtime.shutdown_background();
        }
    }
}
