//! Running a task: the poll, the checkpoint after it, and the account of its time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::task::{Context, Poll};

use super::body::Body;
use super::failure::JoinError;
use super::ids::TaskId;
use super::probe::{Note, Span, TaskInfo};
use super::queue::Queue;
use super::scope::Scope;
use super::table::{Role, Table};
use super::{Core, Location, waker};
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{Age, QueueId, Reach};

/// A task whose body is out of the table, about to be polled.
struct Taken {
    id: TaskId,
    body: Body,
    role: Role,
    location: Location,
}

impl Taken {
    #[inline]
    fn from(table: &mut Table, index: u32) -> Option<Taken> {
        let slot = table.slot(index);
        let body = slot.body.take()?;
        Some(Taken { id: slot.id(index), body, role: slot.role(), location: slot.location })
    }
}

impl Core {
    /// Runs the oldest task of the highest priority within `reach`, if any, and then a checkpoint.
    #[inline]
    pub fn run_next_task(&self, reach: Reach) {
        let started = self.now.get();
        let mut table = self.table.borrow_mut();
        let Some((age, index)) = table.selector.pop(reach, started) else { return };
        if self.probe.is_watching() || table.extras(index).is_some() {
            drop(table);
            return self.run_task(age, index);
        }

        // The usual task is in a built-in queue and has no name, so it needs no description
        // unless it turns out to be slow.
        let queue = table.slot(index).lane.queue();
        let Some(task) = Taken::from(&mut table, index) else { return };
        drop(table);
        let (id, location) = (task.id, task.location);
        self.poll(task);
        self.checkpoint();
        let queue = self.queues.built_in_by_id(queue);
        if self.account(queue, started) {
            let info = self.describe(Some(id), location, queue.clone(), age);
            self.note(Note::TaskRan(&info, started));
        }
    }

    /// An age that every task queued so far is older than, and no later one.
    pub fn fence(&self) -> Age {
        self.table.borrow_mut().selector.new_age(self.now.get())
    }

    /// Runs tasks in the usual order, until it is the turn of one that was queued meanwhile.
    pub fn run_tasks_queued_so_far(&self, reach: Reach, is_over: &dyn Fn() -> bool) {
        let fence = self.fence();
        let next_age = || self.table.borrow().selector.next_age_up(reach);
        while !is_over() && next_age().is_some_and(|age| age < fence) {
            self.run_next_task(reach);
        }
    }

    /// Runs the oldest task of `queue` if it is older than `fence`. Returns whether there was one.
    pub fn run_task_from(&self, queue: QueueId, fence: Age) -> bool {
        let next = self.table.borrow_mut().selector.pop_from(queue, fence);
        next.map(|(age, index)| self.run_task(age, index)).is_some()
    }

    #[inline(never)]
    fn run_task(&self, age: Age, index: u32) {
        let Some(task) = Taken::from(&mut self.table.borrow_mut(), index) else { return };
        let mut info = self.describe(Some(task.id), task.location, self.queue_of(index), age);
        info.name = self.table.borrow().extras(index).and_then(|extras| extras.name.clone());
        self.run_described(&info, || self.poll(task));
    }

    /// Runs a callback that waited outside the selector as if it were a task of `priority`.
    pub fn run_as_task(&self, priority: Priority, location: Location, age: Age, f: impl FnOnce()) {
        let info = self.describe(None, location, self.queues.built_in(priority).clone(), age);
        self.run_described(&info, || {
            self.isolate(location, f);
        });
    }

    fn run_described(&self, info: &TaskInfo, run: impl FnOnce()) {
        let started = self.now.get();
        self.span(Span::Task(info), || {
            run();
            self.checkpoint();
        });
        if self.account(&info.queue, started) {
            self.note(Note::TaskRan(info, started));
        }
        info.queue.charge(self, started, self.now.get());
    }

    fn describe(
        &self,
        id: Option<TaskId>,
        location: Location,
        queue: Rc<Queue>,
        age: Age,
    ) -> TaskInfo {
        let priority = self.table.borrow().selector.priority(queue.id);
        TaskInfo { id, location, name: None, queue, priority, age }
    }

    /// Makes the turn's one clock read. Returns whether the probe wants to hear of the task.
    #[inline]
    fn account(&self, queue: &Queue, started: Instant) -> bool {
        let mut ended = self.clock.estimate();
        let notable = self.probe.is_notable(ended.nanos_since(started));
        if notable {
            ended = self.clock.synchronize();
        }
        self.now.set(ended);
        queue.count_run(ended.nanos_since(started));
        notable
    }

    /// Polls a future out of turn, which serves whatever wakes it was queued for.
    pub fn poll_now(&self, id: TaskId) {
        let mut table = self.table.borrow_mut();
        if !table.find(id).is_some_and(|slot| slot.role().is_live_future()) {
            return;
        }
        let Some(task) = Taken::from(&mut table, id.index) else {
            // It is further up the stack, where a host has run a checkpoint.
            drop(table);
            return self.wake(id);
        };
        table.dequeue(id.index);
        table.set_role(id.index, Role::Future);
        drop(table);
        self.within(None::<Scope>, || self.poll(task));
    }

    #[inline(always)]
    fn poll(&self, Taken { id, mut body, role, location }: Taken) {
        if role == Role::Aborted {
            return self.retire_failed(id.index, body, JoinError::Cancelled);
        }
        let waker = waker::new(self.id, id);
        let interrupted = self.running.replace(Some(id));
        self.begin_poll();
        let polled = catch_unwind(AssertUnwindSafe(|| {
            body.as_mut().poll(self, &mut Context::from_waker(&waker))
        }));
        self.running.set(interrupted);
        match polled {
            Ok(Poll::Pending) => self.put_back(id.index, body),
            Ok(Poll::Ready(())) => self.retire(id.index, body),
            Err(payload) => {
                let panic = self.report_panic(location, payload);
                self.retire_failed(id.index, body, JoinError::Panicked(panic));
            }
        }
    }

    #[inline]
    fn put_back(&self, index: u32, body: Body) {
        let mut table = self.table.borrow_mut();
        let slot = table.slot(index);
        if slot.role() == Role::Cancelled {
            drop(table);
            return self.retire(index, body);
        }
        // The slot is empty, and forgetting that spares the check for something to drop.
        std::mem::forget(slot.body.replace(body));
    }

    /// Calls a listener or a frame callback, with the checkpoint that follows every callback that
    /// the loop itself calls.
    pub fn call(&self, location: Location, f: impl FnOnce()) {
        let started = self.clock.now();
        self.span(Span::Callback(location), || {
            self.isolate(location, f);
            self.checkpoint();
        });
        let ran = self.clock.now().nanos_since(started);
        if self.probe.is_notable(ran) {
            self.note(Note::CallbackRan(location, started));
        }
    }
}
