//! Finding a loop: the one that the thread is inside, or the one that a handle belongs to.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::{Rc, Weak};

use super::{Core, Location, Presence};
use crate::remote::OffLoop;
use crate::task::LoopTag;

thread_local! {
    // A raw pointer has no destructor, so `CURRENT` stays usable while the thread exits.
    static CURRENT: Cell<*const Core> = const { Cell::new(ptr::null()) };
    /// The loops that this thread has built.
    static LOOPS: RefCell<Vec<Weak<Core>>> = const { RefCell::new(Vec::new()) };
}

pub fn register(core: &Rc<Core>) {
    // If the thread is exiting, `LOOPS` is gone, and handles reach the loop as other threads do.
    _ = LOOPS.try_with(|loops| loops.borrow_mut().push(Rc::downgrade(core)));
}

pub fn unregister(core: &Core) {
    _ = LOOPS.try_with(|loops| loops.borrow_mut().retain(|other| !ptr::eq(other.as_ptr(), core)));
}

/// The loop with this tag, if it belongs to this thread.
pub fn local(tag: LoopTag) -> Option<Rc<Core>> {
    let find = |loops: &RefCell<Vec<Weak<Core>>>| {
        loops.borrow().iter().filter_map(upgrade).find(|core| core.id().tag() == tag)
    };
    LOOPS.try_with(find).ok()?
}

/// Calls `change` inside the loop with this tag, if it belongs to this thread.
pub fn enter_local<R>(tag: LoopTag, change: impl FnOnce(&Core) -> R) -> Option<R> {
    try_with(|current| match current.filter(|core| core.id().tag() == tag) {
        Some(core) => Some(enter(core, change)),
        None => Some(enter(&*local(tag)?, change)),
    })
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

/// Clears the current loop after a trap, which discards the stack without running destructors.
#[cfg(target_family = "wasm")]
pub fn forget() {
    CURRENT.set(ptr::null());
}

/// Keeps the current loop, even if the stack is cut short within `f`.
#[cfg(target_family = "wasm")]
pub fn restoring<R>(f: impl FnOnce() -> R) -> R {
    let current = CURRENT.get();
    let result = f();
    CURRENT.set(current);
    result
}

#[inline]
pub fn try_with<R>(f: impl FnOnce(Option<&Core>) -> R) -> R {
    // SAFETY: only `scoped` stores a pointer, from a reference that outlives the call, and it puts
    // the old one back on the way out. `f` runs within that call and cannot keep the reference.
    f(unsafe { CURRENT.get().as_ref() })
}

/// Calls `f` with the current loop. Outside a loop it panics, naming the public function `caller`.
#[inline]
#[track_caller]
pub fn with<R>(caller: &str, f: impl FnOnce(&Core) -> R) -> R {
    #[cfg(target_family = "wasm")]
    let _visit = CURRENT.get().is_null().then(Visit::begin);
    // SAFETY: as in `try_with`. A `Visit` likewise owns its loop until it has cleared the pointer.
    match unsafe { CURRENT.get().as_ref() } {
        Some(core) => f(core),
        None => no_loop(caller),
    }
}

/// Like [`try_with`], except that in a page it finds the page's loop, as [`with`] does.
#[inline]
pub fn with_any<R>(f: impl FnOnce(Option<&Core>) -> R) -> R {
    #[cfg(target_family = "wasm")]
    return with("a call from JavaScript", |core| f(Some(core)));
    #[cfg(not(target_family = "wasm"))]
    try_with(f)
}

/// Like `with`, for the runtime's own callbacks, which always run inside their loop.
#[inline]
pub fn current<R>(f: impl FnOnce(&Core) -> R) -> R {
    with("a callback of the loop", f)
}

/// Runs user code, and reports its panic to the current loop. Outside a loop the panic unwinds.
pub fn isolate_if_inside(location: Location, f: impl FnOnce()) {
    try_with(|core| match core {
        Some(core) => drop(core.isolate(location, f)),
        None => f(),
    });
}

#[cold]
#[track_caller]
pub fn no_loop(caller: &str) -> ! {
    assert!(
        OffLoop::current().is_none(),
        "frameloop: `{caller}` needs the loop's own thread, and this code is offloaded. Start further \
         work with `offload` or `spawn_blocking`, or post it to the loop through a `Handle`"
    );
    panic!(
        "frameloop: `{caller}` needs an event loop, and this thread is not inside one. Use it \
         within `frameloop::block_on` or `EventLoop::enter`, or post from here through a `Handle`"
    )
}

/// A weak reference by which a handle reaches its loop, from inside or outside a turn.
#[derive(Clone)]
pub struct WeakCore(Weak<Core>);

impl WeakCore {
    #[inline]
    pub fn of(core: &Core) -> WeakCore {
        WeakCore(core.downgrade())
    }

    /// Calls `change` inside the loop and notifies the host. Returns `None` if the loop is gone.
    #[inline]
    pub fn update<R>(&self, change: impl FnOnce(&Core) -> R) -> Option<R> {
        Some(enter(&*self.get()?, change))
    }

    /// The loop, for uses that run no user code and add no work that the host must be told of.
    #[inline]
    pub fn get(&self) -> Option<Rc<Core>> {
        upgrade(&self.0)
    }
}

#[inline]
fn upgrade(core: &Weak<Core>) -> Option<Rc<Core>> {
    core.upgrade().filter(|core| core.presence() != Presence::Gone)
}

/// Calls `change` inside the loop, so that any destructors and hooks that it triggers run there
/// too.
#[inline]
fn enter<R>(core: &Core, change: impl FnOnce(&Core) -> R) -> R {
    let result = scoped(core, || change(core));
    core.signal_if_outside();
    result
}

/// Makes the page's loop current for a call from JavaScript, until it is dropped.
#[cfg(target_family = "wasm")]
struct Visit(Rc<Core>);

#[cfg(target_family = "wasm")]
impl Visit {
    #[inline(never)]
    fn begin() -> Visit {
        let core = crate::event_loop::page::visit();
        CURRENT.set(Rc::as_ptr(&core));
        Visit(core)
    }
}

#[cfg(target_family = "wasm")]
impl Drop for Visit {
    fn drop(&mut self) {
        CURRENT.set(ptr::null());
    }
}
