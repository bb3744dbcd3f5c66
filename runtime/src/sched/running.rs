//! What the loop knows of the code that it is running.

use std::cell::{Cell, RefCell};

use super::scope::Scope;
use crate::task::TaskId;

#[derive(Default)]
pub struct Running {
    /// The task being polled.
    task: Cell<Option<TaskId>>,
    /// How many calls of `as_proxy` are under way.
    proxies: Cell<u32>,
    /// The proxy whose turn the running task is polled for, until its part has been reached.
    turn_of: Cell<Option<TaskId>>,
    /// The scope that overrides the task's own, if any.
    scope: RefCell<Option<Scope>>,
    /// Whether the task runs ahead of a higher priority, on its own priority's share.
    is_on_share: Cell<bool>,
    /// How many polls the loop has begun.
    pub(super) polls: Cell<u64>,
    /// How much of the cooperative budget this poll has spent, refused operations included.
    pub(super) operations: Cell<u32>,
}

impl Running {
    #[inline]
    pub fn task(&self) -> Option<TaskId> {
        self.task.get()
    }

    #[inline]
    pub fn polls(&self) -> u64 {
        self.polls.get()
    }

    #[inline]
    pub fn set_task(&self, task: Option<TaskId>) {
        self.task.set(task);
    }

    /// Runs `f` as if it were in the task `proxy`.
    pub fn as_proxy<R>(&self, proxy: TaskId, f: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Running, Option<TaskId>);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.task.set(self.1);
                self.0.proxies.update(|count| count - 1);
            }
        }

        self.proxies.update(|count| count + 1);
        let _restore = Restore(self, self.task.replace(Some(proxy)));
        self.within(None, f)
    }

    /// Runs `f`, which polls the owner of the running proxy. Of nested proxies, the first counts.
    pub fn for_proxys_turn(&self, f: impl FnOnce()) {
        let outer = self.turn_of.replace(self.turn_of.get().or(self.task.get()));
        f();
        self.turn_of.set(outer);
    }

    /// Runs the part of `proxy` in its turn, with a budget that the task's other branches cannot have
    /// spent.
    pub fn in_turn_of<R>(&self, proxy: TaskId, f: impl FnOnce() -> R) -> R {
        self.turn_of.update(|turn_of| turn_of.filter(|&it| it != proxy));
        let spent = self.operations.take();
        let result = f();
        self.operations.update(|used| used.max(spent));
        result
    }

    #[inline]
    pub fn turn_of(&self) -> Option<TaskId> {
        self.turn_of.get()
    }

    #[inline]
    pub fn is_on_share(&self) -> bool {
        self.is_on_share.get()
    }

    #[inline]
    pub fn set_on_share(&self, is_on_share: bool) {
        self.is_on_share.set(is_on_share);
    }

    /// Whether `as_proxy` is on the stack. If not, the running task is its own owner.
    #[inline]
    pub fn is_in_proxy(&self) -> bool {
        self.proxies.get() > 0
    }

    /// Starts a poll of `task`, and returns the budget that `interrupted` had spent. A nested poll
    /// does not count as a new task.
    #[inline]
    pub fn begin_poll(&self, task: TaskId, interrupted: Option<TaskId>) -> u32 {
        self.task.set(Some(task));
        self.polls.set(self.polls.get() + u64::from(interrupted.is_none()));
        self.operations.take()
    }

    #[inline]
    pub fn end_poll(&self, interrupted: Option<TaskId>, spent: u32) {
        self.task.set(interrupted);
        if interrupted.is_some() {
            self.operations.set(spent);
        }
    }

    #[inline]
    pub(super) fn renew_budget(&self) {
        self.polls.set(self.polls.get() + 1);
        self.operations.set(0);
    }

    /// Runs the tasks of another executor, which are not the task that they run in.
    pub fn as_driver<R>(&self, scope: Scope, f: impl FnOnce() -> R) -> R {
        let host = self.task.take();
        self.renew_budget();
        let result = self.within(scope, f);
        self.task.set(host);
        result
    }

    #[inline]
    pub fn has_scope(&self) -> bool {
        self.scope.borrow().is_some()
    }

    #[inline]
    pub(super) fn map_scope<R>(&self, read: impl FnOnce(&Scope) -> R) -> Option<R> {
        self.scope.borrow().as_ref().map(read)
    }

    /// Runs `f` in `scope`, or with `None` in that of the running task.
    #[inline(always)]
    pub fn within<R>(&self, scope: impl Into<Option<Scope>>, f: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Running, Option<Scope>);

        impl Drop for Restore<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                std::mem::swap(&mut *self.0.scope.borrow_mut(), &mut self.1);
            }
        }

        let _restore = Restore(self, self.scope.replace(scope.into()));
        f()
    }
}

/// The state that guards put back. A failure in a page runs no guard.
#[cfg(target_family = "wasm")]
pub struct Saved {
    task: Option<TaskId>,
    proxies: u32,
    turn_of: Option<TaskId>,
    scope: Option<Scope>,
    is_on_share: bool,
}

#[cfg(target_family = "wasm")]
impl Running {
    pub fn save(&self) -> Saved {
        Saved {
            task: self.task.get(),
            proxies: self.proxies.get(),
            turn_of: self.turn_of.get(),
            scope: self.scope.borrow().clone(),
            is_on_share: self.is_on_share.get(),
        }
    }

    pub fn restore(&self, saved: Saved) {
        self.task.set(saved.task);
        self.proxies.set(saved.proxies);
        self.turn_of.set(saved.turn_of);
        self.scope.replace(saved.scope);
        self.is_on_share.set(saved.is_on_share);
    }
}
