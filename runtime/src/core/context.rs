//! Which loop, if any, the current thread is inside.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::Core;

thread_local! {
    // A bare pointer has no destructor, so this still works while the thread is ending.
    static CURRENT: Cell<*const Core> = const { Cell::new(ptr::null()) };
}

/// Makes `core` the current loop while `f` runs.
pub fn scoped<R>(core: &Core, f: impl FnOnce() -> R) -> R {
    struct Restore(*const Core);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }

    let _restore = Restore(CURRENT.replace(core));
    f()
}

#[inline]
pub fn try_with<R>(f: impl FnOnce(Option<&Core>) -> R) -> R {
    // SAFETY: only `scoped` stores a pointer, from a reference that outlives the call, and it puts
    // the old one back on the way out. `f` runs within that call and cannot keep the reference.
    f(unsafe { CURRENT.get().as_ref() })
}

/// Calls `f` with the current loop, which the public function named `caller` cannot do without.
#[inline]
#[track_caller]
pub fn with<R>(caller: &str, f: impl FnOnce(&Core) -> R) -> R {
    // SAFETY: as in `try_with`.
    match unsafe { CURRENT.get().as_ref() } {
        Some(core) => f(core),
        None => no_loop(caller),
    }
}

#[cold]
#[track_caller]
fn no_loop(caller: &str) -> ! {
    panic!(
        "frameloop: `{caller}` needs an event loop, and this thread is not inside one. Use it \
         within `frameloop::block_on` or `EventLoop::enter`, or post from here through a `Handle`"
    )
}
