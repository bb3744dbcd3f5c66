//! Signalling the host of an embedded loop, which counts as asleep between its turns.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::watcher::Watcher;
use crate::core::errors::catch;
use crate::core::{Core, Location};
use crate::remote::{Remote, send};
use crate::util::instant::Instant;

#[derive(Clone)]
pub struct WakeCallback {
    location: Location,
    wake: Arc<dyn Fn() + Send + Sync>,
    /// Whether the last call of `wake` panicked.
    is_failing: Arc<AtomicBool>,
}

impl WakeCallback {
    #[track_caller]
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> WakeCallback {
        let location = std::panic::Location::caller();
        WakeCallback { location, wake: Arc::new(wake), is_failing: Arc::default() }
    }

    /// Calls the host. A panic is reported in the loop's next turn, which takes a second call to
    /// request. Only the first of a series of panics is reported, so the recursion ends.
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

/// The ways to signal a host. A loop that is not embedded has none, and pays nothing for them.
#[derive(Default)]
pub struct Embedding {
    /// Whether the host has asked for the loop's descriptor.
    has_descriptor: Cell<bool>,
    watcher: Option<(Watcher, WakeCallback)>,
}

impl Embedding {
    pub fn new(core: &Core, wake: Option<WakeCallback>) -> io::Result<Embedding> {
        let watcher = wake.map(|wake| {
            let (theirs, remote) = (wake.clone(), core.remote().clone());
            io::Result::Ok((Watcher::start(core, move || theirs.call(&remote))?, wake))
        });
        Ok(Embedding { has_descriptor: Cell::new(false), watcher: watcher.transpose()? })
    }

    /// Stops waiting on the host's behalf, because the thread is entering the loop.
    pub fn take_over(&self, core: &Core) {
        core.remote().notifier().wake_up();
        if let Some((watcher, _)) = &self.watcher {
            watcher.recall(core);
        }
    }

    /// Arranges to signal the host at the next event or at `deadline`, because the thread is
    /// leaving the loop. The deadline is on the loop's clock.
    pub fn hand_back(&self, core: &Core, deadline: impl FnOnce() -> Instant) {
        let is_quiet = core.remote().notifier().fall_asleep();
        if cfg!(target_family = "wasm") || self.watcher.is_none() && !self.has_descriptor.get() {
            return;
        }
        let deadline = deadline();
        let is_due = !is_quiet || deadline <= core.clock().now();
        // Virtual time does not pass while the host waits.
        let is_virtual = core.clock().as_virtual().is_some();
        let deadline = if is_virtual { Instant::NEVER } else { core.clock().to_os_time(deadline) };
        match &self.watcher {
            Some((_, wake)) if is_due => wake.call(core.remote()),
            Some((watcher, _)) => watcher.watch(deadline),
            None if is_due => core.remote().unpark(),
            None => {
                if core.reactor().poller().set_alarm(deadline).is_some_and(|left| left.is_zero()) {
                    core.remote().unpark();
                }
            }
        }
    }

    /// Records that the host waits on the descriptor. Returns true the first time.
    #[cfg(unix)]
    pub fn share_descriptor(&self) -> bool {
        !self.has_descriptor.replace(true)
    }

    #[cfg(unix)]
    pub fn has_callback(&self) -> bool {
        self.watcher.is_some()
    }
}
