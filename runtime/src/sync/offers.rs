//! Making an offer lapse if its waiter does not come for it.
//!
//! A future may be kept without being polled, and its task's queue may be paused. Such a waiter must
//! not keep the others from the lock. A task of a loop is given one turn to take an offer up. Any
//! other waiter is given a time.

use std::sync::Arc;
use std::task::Waker;

use super::inheritance::{self, Shared};
use super::state::Offer;
use crate::core::{Core, context};
use crate::remote::{self, send};
use crate::sched::notify;
use crate::util::instant::Instant;

pub fn make(core: Option<&Core>, shared: &Shared, offer: Offer, waker: Waker) {
    context::isolate_if_inside(std::panic::Location::caller(), || waker.wake());
    let Some((loop_id, task)) = offer.task else {
        return timer::watch(Arc::downgrade(shared), offer);
    };
    let lock = shared.clone();
    let lapse_after_turn =
        move |core: &Core| notify::after_turn(core, task, move |_| lapse(&lock, offer));
    if let Some(core) = core.filter(|core| core.id() == loop_id) {
        return lapse_after_turn(core);
    }
    // The waiter's loop may not be running.
    timer::watch(Arc::downgrade(shared), offer);
    if let Some(remote) = remote::find(loop_id) {
        let lock = shared.clone();
        send::command(&remote, move |core| {
            if lock.lock().is_open(offer) {
                lapse_after_turn(core);
                notify::flush(core);
            }
        });
    }
}

fn lapse(shared: &Shared, offer: Offer) {
    if shared.lock().is_open(offer) {
        inheritance::change(shared, |state, effects| {
            let permits = usize::from(state.lapse(offer));
            state.add(permits, now, effects);
        });
    }
}

/// The time by which a lock's line measures starvation.
pub fn now() -> Instant {
    context::try_with(|core| core.map_or_else(Instant::real_now, |core| core.clock().now()))
}

/// One thread times such offers for the whole process, and runs only while there are any.
mod timer {
    use std::sync::Weak;
    use std::thread;
    use std::time::Duration;

    use parking_lot::Mutex;

    use super::super::state::{Offer, State};
    use crate::util::sync;

    /// An offer lasts between one and two of these.
    const PERIOD: Duration = Duration::from_millis(100);

    type Watched = (Weak<sync::Mutex<State>>, Offer);

    /// The offers of the current period, or `None` while the thread is not running.
    static RECENT: Mutex<Option<Vec<Watched>>> = Mutex::new(None);

    pub fn watch(lock: Weak<sync::Mutex<State>>, offer: Offer) {
        // A page has no threads, and loom cannot model this one.
        if cfg!(any(target_family = "wasm", all(test, frameloop_loom))) {
            return;
        }
        let mut recent = RECENT.lock();
        if recent.is_none() {
            let thread = thread::Builder::new().name("frameloop-locks".into()).spawn(run);
            *recent = thread.ok().map(|_| Vec::new());
        }
        if let Some(recent) = &mut *recent {
            recent.push((lock, offer));
        }
    }

    fn run() {
        let mut older = Vec::<Watched>::new();
        loop {
            thread::sleep(PERIOD);
            for (lock, offer) in older {
                if let Some(shared) = lock.upgrade() {
                    // A waker that panics must not end this thread.
                    _ = std::panic::catch_unwind(|| super::lapse(&shared, offer));
                }
            }
            let mut recent = RECENT.lock();
            older = recent.take().unwrap_or_default();
            if older.is_empty() {
                return;
            }
            *recent = Some(Vec::new());
        }
    }
}
