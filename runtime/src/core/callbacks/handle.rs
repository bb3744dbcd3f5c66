//! The one handle for every kind of callback.

use std::fmt;
use std::rc::{Rc, Weak};

use super::Key;
use crate::task::CallbackTask;

/// Controls a timer, an immediate, a frame or idle callback, a listener, an abort callback or a
/// performance observer. Dropping it does nothing.
#[derive(Clone)]
pub struct CallbackHandle(Target);

#[derive(Clone)]
enum Target {
    Task(Rc<CallbackTask>),
    Entry(Weak<dyn CallbackList>, Key),
    /// The callback was dropped as soon as it was registered.
    Nothing,
}

/// A list of callbacks that wait outside the task table. Its methods must accept stale keys.
pub trait CallbackList {
    fn cancel(self: Rc<Self>, key: Key);
    fn contains(&self, key: Key) -> bool;
    fn set_keep_alive(&self, key: Key, keep_alive: bool);
}

impl CallbackHandle {
    pub(crate) const NOTHING: CallbackHandle = CallbackHandle(Target::Nothing);

    pub(crate) fn of_task(task: Rc<CallbackTask>) -> CallbackHandle {
        CallbackHandle(Target::Task(task))
    }

    pub(crate) fn of_entry(list: &Rc<impl CallbackList + 'static>, key: Key) -> CallbackHandle {
        CallbackHandle(Target::Entry(Rc::downgrade(list) as Weak<_>, key))
    }

    /// Drops the callback, even if it is already due. This does nothing if the callback has
    /// finished.
    #[doc(alias = "clearTimeout", alias = "clearInterval", alias = "clearImmediate")]
    #[doc(alias = "cancelAnimationFrame", alias = "cancelIdleCallback")]
    #[doc(alias = "removeEventListener")]
    pub fn cancel(&self) {
        if let Target::Task(task) = &self.0 {
            task.cancel();
        } else if let Some((list, key)) = self.entry() {
            list.cancel(key);
        }
    }

    /// Whether the callback can still run: it has neither finished nor been cancelled.
    pub fn is_active(&self) -> bool {
        matches!(&self.0, Target::Task(task) if task.task().is_some())
            || self.entry().is_some_and(|(list, key)| list.contains(key))
    }

    /// Says whether [`run`](crate::EventLoop::run) waits for this callback. If not, the callback runs
    /// only while something else keeps the loop going.
    ///
    /// By default `run` waits for every kind but observers, listeners and abort callbacks. The last
    /// two belong to no loop, so they keep alive the loop that makes this call.
    #[doc(alias = "ref", alias = "unref")]
    pub fn set_keep_alive(&self, keep_alive: bool) {
        if let Target::Task(task) = &self.0 {
            task.set_keep_alive(keep_alive);
        } else if let Some((list, key)) = self.entry() {
            list.set_keep_alive(key, keep_alive);
        }
    }

    fn entry(&self) -> Option<(Rc<dyn CallbackList>, Key)> {
        let Target::Entry(list, key) = &self.0 else { return None };
        Some((list.upgrade()?, *key))
    }
}

impl fmt::Debug for CallbackHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallbackHandle").field("active", &self.is_active()).finish()
    }
}
