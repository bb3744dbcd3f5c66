//! Global state that starts afresh in the child of a `fork`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many forks lie between this process and the ancestor that first used a [`PerProcess`].
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A lazy static with one value for each process.
///
/// The child of a `fork` has none of its parent's other threads, so the parent's value may count
/// threads that do not exist, or be locked for ever. The child never touches that value.
pub struct PerProcess<T> {
    new: fn() -> T,
    value: OnceLock<T>,
    child: OnceLock<Box<PerProcess<T>>>,
}

impl<T> PerProcess<T> {
    pub const fn new(new: fn() -> T) -> PerProcess<T> {
        PerProcess { new, value: OnceLock::new(), child: OnceLock::new() }
    }

    pub fn get(&self) -> &T {
        #[cfg(all(unix, not(miri)))]
        count_forks();
        let mut ours = self;
        let forks = if cfg!(unix) { FORKS.load(Ordering::Relaxed) } else { 0 };
        for _ in 0..forks {
            ours = ours.child.get_or_init(|| Box::new(PerProcess::new(self.new)));
        }
        ours.value.get_or_init(self.new)
    }
}

/// Installs the fork handler. Two threads may both do so, which is harmless. A `Once` could be left
/// locked by a fork.
#[cfg(all(unix, not(miri)))]
#[allow(unsafe_code)]
fn count_forks() {
    use std::sync::atomic::AtomicBool;

    static IS_COUNTING: AtomicBool = AtomicBool::new(false);

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }

    if !IS_COUNTING.load(Ordering::Acquire) {
        // SAFETY: the handler only adds to an atomic, which is safe to do straight after a fork.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        IS_COUNTING.store(status == 0, Ordering::Release);
    }
}
