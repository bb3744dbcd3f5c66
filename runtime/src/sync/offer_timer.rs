//! The thread that makes offers lapse by the clock. It runs only while there are such offers.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::inheritance::Shared;
use super::offers;
use super::state::{Offer, State};
use crate::sys::PerProcess;
use crate::sys::threads;
use crate::util::sync::Mutex;

/// An offer lasts for whole periods, after the rest of the one in which it was made.
const PERIOD: Duration = Duration::from_millis(100);

/// Offers, and how many periods each has left.
type Watched = Vec<(Weak<Mutex<State>>, Offer, u32)>;

/// The offers of the current period, or `None` while the thread is not running.
static RECENT: PerProcess<Mutex<Option<Watched>>> = PerProcess::new(|| Mutex::new(None));

pub fn watch(lock: &Shared, offer: Offer, periods: u32) {
    // A page has no threads, and loom cannot model this one.
    if cfg!(any(target_family = "wasm", all(test, frameloop_loom))) {
        return;
    }
    let mut recent = RECENT.get().lock();
    if recent.is_none() {
        let thread = threads::spawn("frameloop-locks", run);
        *recent = thread.ok().map(|_| Vec::new());
    }
    if let Some(recent) = &mut *recent {
        recent.push((Arc::downgrade(lock), offer, periods));
    }
}

fn run() {
    let mut older = Watched::new();
    loop {
        thread::sleep(PERIOD);
        for (lock, offer, periods) in std::mem::take(&mut older) {
            if periods > 1 {
                older.push((lock, offer, periods - 1));
            } else if let Some(shared) = lock.upgrade() {
                // A waker that panics must not end this thread.
                _ = std::panic::catch_unwind(|| offers::lapse(&shared, offer));
            }
        }
        let mut recent = RECENT.get().lock();
        older.extend(recent.take().unwrap_or_default());
        if older.is_empty() {
            return;
        }
        *recent = Some(Vec::new());
    }
}
