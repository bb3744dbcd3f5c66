//! Waiting in the loop's poller on another thread.

use std::io;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::core::Core;
use crate::reactor::Poller;
use crate::sys::threads::{self, Thread};
use crate::util::instant::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Rest,
    /// The thread is asked to wait until this deadline.
    Watch(Instant),
    /// The thread has begun the wait.
    Watching,
    /// The thread is asked to end the wait without calling the host.
    Return,
    Stop,
}

#[derive(Clone)]
struct Shared(Arc<(Mutex<State>, Condvar)>);

/// A thread that waits in the poller for a host that can be woken only by a callback.
pub struct Watcher {
    shared: Shared,
    thread: Option<Thread>,
}

impl Watcher {
    pub fn start(core: &Core, wake: impl Fn() + Send + 'static) -> io::Result<Watcher> {
        let shared = Shared(Arc::new((Mutex::new(State::Rest), Condvar::new())));
        let (theirs, poller) = (shared.clone(), core.reactor().poller().clone());
        let thread = threads::spawn("frameloop-watcher", move || watch(&theirs, &poller, &wake))?;
        Ok(Watcher { shared, thread: Some(thread) })
    }

    /// Makes the thread call `wake` once, at the next event or at `deadline`.
    pub fn watch(&self, deadline: Instant) {
        self.set_state(State::Watch(deadline));
    }

    fn set_state(&self, state: State) {
        let (current, changed) = &*self.shared.0;
        *current.lock() = state;
        changed.notify_all();
    }

    /// Ends the thread's wait, and returns once it has released the poller.
    pub fn recall(&self, core: &Core) {
        let (state, changed) = &*self.shared.0;
        let mut state = state.lock();
        if *state == State::Watching {
            *state = State::Return;
            core.remote().unpark();
            changed.wait_while(&mut state, |state| *state == State::Return);
        }
        *state = State::Rest;
    }
}

impl Drop for Watcher {
    /// Stops the thread, which `recall` must already have taken out of its wait.
    fn drop(&mut self) {
        self.set_state(State::Stop);
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
    }
}

fn watch(shared: &Shared, poller: &Poller, wake: &dyn Fn()) {
    let (state, changed) = &*shared.0;
    let mut state = state.lock();
    loop {
        changed.wait_while(&mut state, |state| *state == State::Rest);
        let State::Watch(deadline) = *state else { return };
        *state = State::Watching;
        MutexGuard::unlocked(&mut state, || poller.park(deadline));
        let was_recalled = std::mem::replace(&mut *state, State::Rest) == State::Return;
        changed.notify_all();
        if !was_recalled {
            MutexGuard::unlocked(&mut state, wake);
        }
    }
}
