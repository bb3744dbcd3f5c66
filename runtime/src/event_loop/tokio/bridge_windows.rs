//! Waiting for the loop's own poller while blocked in tokio's. One completion port cannot wait for
//! another, so a thread does.

use std::io;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use crate::core::Core;
use crate::event_loop::watcher::Watcher;
use crate::reactor::sleep;
use crate::util::instant::Instant;

/// How long tokio's tasks go on if they turn up as the loop is about to sleep.
const LONGEST_RUN: Duration = Duration::from_millis(1);

pub struct Bridge {
    watcher: Watcher,
    sleeper: Arc<Mutex<Waker>>,
}

impl Bridge {
    pub fn new(core: &Core) -> io::Result<Bridge> {
        let sleeper = Arc::new(Mutex::new(Waker::noop().clone()));
        let theirs = sleeper.clone();
        Ok(Bridge { watcher: Watcher::start(core, move || theirs.lock().wake_by_ref())?, sleeper })
    }

    /// Makes the thread wake the waker of `cx` soon, unless `arm` is called first.
    pub fn watch(&self, _: &Core, cx: &mut Context<'_>) {
        self.sleeper.lock().clone_from(cx.waker());
        self.watcher.watch(Instant::real_now() + LONGEST_RUN);
    }

    /// Prepares to sleep in tokio until the loop's poller has an event or `deadline` passes.
    /// Returns false if a task of tokio's has given the loop work since `watch`.
    pub fn arm(&self, core: &Core, deadline: Instant) -> bool {
        self.watcher.recall(core);
        let poller = core.reactor().poller();
        // This takes away the wake with which the watcher was recalled.
        poller.park(Instant::ZERO);
        let is_real = core.clock().as_virtual().is_none();
        self.watcher.watch(if is_real {
            deadline.min(core.clock().to_os_time(sleep::next_deadline(core)))
        } else {
            deadline
        });
        !sleep::has_work(core) && !core.wants_quit()
    }

    pub fn disarm(&self, core: &Core) {
        self.watcher.recall(core);
    }
}
