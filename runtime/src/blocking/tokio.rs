//! The tokio runtimes that a loop's offloaded futures and lowered jobs see, one for each class of
//! thread.
//!
//! The loop's own runtime would run whatever they spawn on the loop's thread. The futures themselves
//! are not tokio's tasks, since tokio has no priorities, and one long poll can hold up its timers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use super::pool::{Class, OFFLOAD};
use super::status::{AwaitedJobs, JobKind};
use crate::core::shutdown::{self, Awaited};
use crate::core::{Core, Local, context};
use crate::offload::SLICE;
use crate::reactor::ThreadContext;
use crate::remote::{OffLoop, Remote};
use crate::sched::priority::Priority;
use crate::sys::threads;
use crate::util::instant::Instant;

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

/// Calls `poll` under tokio's cooperative budget, if the thread has tokio's context. Only `block_on`
/// sets that budget.
pub fn with_budget<R>(poll: impl FnOnce() -> R) -> R {
    match Handle::try_current() {
        Ok(handle) => handle.block_on(async { poll() }),
        Err(_) => poll(),
    }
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
            // tokio does not say when a poll begins, so each slice starts as the last one ends.
            let slice_end = Cell::new(Instant::real_now() + SLICE);
            let should_yield = Box::new(move || {
                let now = Instant::real_now();
                let is_over = now >= slice_end.get();
                if is_over {
                    slice_end.set(now + SLICE);
                }
                is_over
            });
            let (remote, operations) = (remote.clone(), Cell::new(0));
            let off_loop = OffLoop {
                remote,
                task: None,
                priority,
                virtual_now: None,
                should_yield,
                operations,
            };
            // The context lasts as long as the thread.
            std::mem::forget(Rc::new(off_loop).enter());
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
            // Offloaded polls that are under way may yet use the runtime's timers and sockets.
            let mut polls = AwaitedJobs::abort(core.id(), |kind| kind == JobKind::Future);
            let end = move || {
                while polls.awaited().is_some() {
                    std::thread::sleep(Duration::from_millis(1));
                }
                drop(runtime);
            };
            // Dropping a runtime waits for its polls, which must count against the loop's time limit.
            if let Ok(thread) = threads::spawn("frameloop-tokio", end) {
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
