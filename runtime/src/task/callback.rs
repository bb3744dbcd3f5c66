//! Callbacks that can be delayed, repeated and cancelled.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::body::{Body, Runnable};
use super::id::TaskId;
use super::state::Kind;
use super::{lifecycle, spawn, wake};
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Location};
use crate::reactor::{Alarm, TimerClass, TimerId};
use crate::sched::Placement;
use crate::util::instant::Instant;

pub struct CallbackTask {
    core: WeakCore,
    task: Cell<Option<TaskId>>,
    timer: Cell<Option<TimerId>>,
}

/// What a repeating callback returns.
pub enum Repeat {
    Again,
    Done,
}

impl CallbackTask {
    /// Adds a task that calls `f` each time it is scheduled.
    pub fn repeating(
        core: &Core,
        placement: Placement,
        location: Location,
        f: impl FnMut(&Core, &CallbackTask) -> Repeat + 'static,
    ) -> Rc<CallbackTask> {
        let callback =
            CallbackTask { core: WeakCore::of(core), task: None.into(), timer: None.into() };
        let callback = Rc::new(callback);
        let body =
            Body::new(Box::new(Repeating { callback: callback.clone(), f: RefCell::new(f) }));
        callback.task.set(Some(spawn::add(core, body, Kind::Callback, placement, location)));
        callback
    }

    pub fn once(
        core: &Core,
        placement: Placement,
        location: Location,
        f: impl FnOnce(&Core) + 'static,
    ) -> Rc<CallbackTask> {
        let mut f = Some(f);
        CallbackTask::repeating(core, placement, location, move |core, _| {
            if let Some(f) = f.take() {
                f(core);
            }
            Repeat::Done
        })
    }

    pub fn task(&self) -> Option<TaskId> {
        self.task.get()
    }

    pub fn schedule_now(&self, core: &Core) {
        if let Some(task) = self.task.get() {
            wake::enqueue(core, task);
        }
    }

    /// Queues the task after `delay`. A zero delay queues it at once, with no timer.
    pub fn schedule_after(&self, core: &Core, delay: Duration) {
        if delay.is_zero() {
            self.schedule_now(core);
        } else {
            self.schedule_at(core, core.clock().now() + delay);
        }
    }

    pub fn schedule_at(&self, core: &Core, deadline: Instant) {
        if let Some(task) = self.task.get() {
            let class = TimerClass::throttleable(core.tasks().priority(task).unwrap_or_default());
            self.timer.set(Some(core.arm(deadline, class, Alarm::Callback(task))));
            wake::note_queued(core, task.waker);
        }
    }

    pub fn cancel(&self) {
        if let Some(task) = self.expire() {
            self.core.update(|core| lifecycle::cancel(core, task));
        }
    }

    pub fn set_keep_alive(&self, keeps_alive: bool) {
        if let Some(task) = self.task.get() {
            self.core.update(|core| core.tasks().set_keep_alive(task, keeps_alive));
        }
    }

    fn expire(&self) -> Option<TaskId> {
        if let Some(timer) = self.timer.take()
            && let Some(core) = self.core.get()
        {
            core.timers().disarm(timer);
        }
        self.task.take()
    }
}

struct Repeating<F> {
    callback: Rc<CallbackTask>,
    f: RefCell<F>,
}

impl<F: FnMut(&Core, &CallbackTask) -> Repeat> Runnable for Repeating<F> {
    fn poll(&self, _: &mut Context<'_>) -> Poll<()> {
        match context::current(|core| self.f.borrow_mut()(core, &self.callback)) {
            // The callback may have cancelled itself.
            Repeat::Again if self.callback.task().is_some() => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }
}

impl<F> Drop for Repeating<F> {
    fn drop(&mut self) {
        self.callback.expire();
    }
}
