//! What stands in for the current loop in code that a loop has sent to another thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::shared::Remote;
use crate::core::context;
use crate::sched::priority::Priority;
use crate::task::TaskId;
use crate::util::instant::Instant;

thread_local! {
    static CURRENT: RefCell<Option<Rc<OffLoop>>> = const { RefCell::new(None) };
}

pub struct OffLoop {
    pub remote: Arc<Remote>,
    /// The task of that loop which stands for this code, and inherits priorities for it.
    pub task: Option<TaskId>,
    pub priority: Priority,
    /// Reads the time, if that is virtual.
    pub virtual_now: Option<Box<dyn Fn() -> Instant>>,
    pub should_yield: Box<dyn Fn() -> bool>,
    /// How much of the cooperative budget this poll has spent.
    pub operations: Cell<u32>,
}

impl OffLoop {
    /// Callers ask for a loop first, since off-loop code may run one of its own.
    #[cold]
    pub fn current() -> Option<Rc<OffLoop>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }

    /// Makes this the thread's context until the guard is dropped.
    pub fn enter(self: Rc<Self>) -> impl Sized {
        struct Leave;

        impl Drop for Leave {
            fn drop(&mut self) {
                CURRENT.take();
            }
        }

        CURRENT.replace(Some(self));
        Leave
    }

    /// The time for code that is not inside a loop.
    pub fn now() -> Instant {
        let Some(off_loop) = OffLoop::current() else { return Instant::real_now() };
        off_loop.virtual_now.as_ref().map_or_else(|| off_loop.remote.now(), |now| now())
    }

    /// The current context, which the public function named `caller` needs since there is no loop.
    #[track_caller]
    pub fn expect(caller: &str) -> Rc<OffLoop> {
        match OffLoop::current() {
            Some(off_loop) => off_loop,
            None => context::no_loop(caller),
        }
    }
}
