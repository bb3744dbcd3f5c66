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
use super::table::{Role, Slot};
use super::{Core, Location, waker};
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{Age, Pick, QueueId, Reach};

/// A task whose body is out of the table, about to be polled.
struct Taken {
    id: TaskId,
    body: Body,
    role: Role,
    location: Location,
}

impl Taken {
    #[inline(always)]
    fn from(slot: &mut Slot, index: u32) -> Option<Taken> {
        let body = slot.body.take()?;
        Some(Taken { id: slot.id(index), body, role: slot.role(), location: slot.location })
    }
}

impl Core {
    /// Runs the oldest task of the highest priority within `reach`, if any, and then a checkpoint.
    #[inline(always)]
    pub fn run_next_task(&self, reach: Reach) {
        let mut table = self.table.borrow_mut();
        let Some(pick) = table.selector.pop(reach, self.now.get()) else { return };
        let slot = table.slot(pick.task);
        let Some(lane) = slot.plain_lane().filter(|_| !self.probe.is_watching()) else {
            drop(table);
            return self.run_task(pick);
        };

        // The usual task is in a built-in queue and has no name, so it needs no description
        // unless it turns out to be slow.
        slot.mark_picked();
        let Some(task) = Taken::from(slot, pick.task) else { return };
        drop(table);
        let (location, started) = (task.location, self.now.get());
        self.poll(task, None);
        self.checkpoint();
        let queue = self.queues.built_in_by_id(lane.queue());
        if self.account(queue, started) {
            self.note_slow(location, queue, pick.age.time(), started);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_slow(
        &self,
        location: Location,
        queue: &Rc<Queue>,
        ready_at: Instant,
        started: Instant,
    ) {
        self.note(Note::TaskRan(&self.describe(location, queue.clone(), ready_at), started));
    }

    /// Runs code that came into the loop from outside, and then a checkpoint. It is no task, and a
    /// panic in it is not caught, but it is reported like one if it is slow.
    pub fn run_entry<R>(&self, location: Location, f: impl FnOnce() -> R) -> R {
        let started = self.now.get();
        let result = self.span(Span::Callback(location), || {
            let result = f();
            self.checkpoint();
            result
        });
        if self.probe.is_notable(self.synchronize().nanos_since(started)) {
            self.note_slow(location, self.queues.built_in(Priority::default()), started, started);
        }
        result
    }

    /// An age that every task queued so far is older than, and no later one.
    pub fn fence(&self) -> Age {
        self.table.borrow_mut().selector.new_age(self.now.get())
    }

    /// As `run_next_task`, for where speed matters less than another copy of it.
    #[inline(never)]
    pub fn run_one_task(&self, reach: Reach) {
        self.run_next_task(reach);
    }

    /// Runs tasks in the usual order, until it is the turn of one that was queued meanwhile.
    pub fn run_tasks_queued_so_far(&self, reach: Reach, is_over: &dyn Fn() -> bool) {
        let fence = self.fence();
        let next_age = || self.table.borrow().selector.next_age_up(reach);
        while !is_over() && next_age().is_some_and(|age| age < fence) {
            self.run_one_task(reach);
        }
    }

    /// Runs the oldest task of `queue` if it is older than `fence`. Returns whether there was one.
    pub fn run_task_from(&self, queue: QueueId, fence: Age) -> bool {
        let next = self.table.borrow_mut().selector.pop_from(queue, fence);
        next.map(|pick| self.run_task(pick)).is_some()
    }

    #[inline(never)]
    fn run_task(&self, pick: Pick) {
        let mut table = self.table.borrow_mut();
        table.slot(pick.task).mark_picked();
        let Some(task) = Taken::from(table.slot(pick.task), pick.task) else { return };
        let name = table.extras(pick.task).and_then(|extras| extras.name.clone());
        drop(table);
        let unnamed =
            self.describe(task.location, self.queue_of(pick.task), self.probe.ready_at(pick));
        let info = TaskInfo { id: Some(task.id), name, ..unnamed };
        self.run_described(&info, || self.poll(task, None));
    }

    /// Runs a callback that waited outside the selector as if it were a task of `priority`.
    pub fn run_as_task(&self, priority: Priority, location: Location, age: Age, f: impl FnOnce()) {
        let info = self.describe(location, self.queues.built_in(priority).clone(), age.time());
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

    fn describe(&self, location: Location, queue: Rc<Queue>, ready_at: Instant) -> TaskInfo {
        let priority = self.table.borrow().selector.priority(queue.id);
        TaskInfo { id: None, location, name: None, queue, priority, ready_at }
    }

    /// Makes the turn's one clock read. Returns whether the probe wants to hear of the task.
    #[inline(always)]
    fn account(&self, queue: &Queue, started: Instant) -> bool {
        let mut ended = self.clock.estimate();
        // An estimate that has gone backwards wraps to a long time, and so gets checked.
        let mut ran = ended.as_nanos().wrapping_sub(started.as_nanos());
        let notable = self.probe.is_notable(ran);
        if notable {
            ended = self.clock.synchronize();
            ran = ended.nanos_since(started);
        }
        self.now.set(ended);
        queue.count_run(ran);
        notable
    }

    /// Polls a future out of turn, which serves whatever wakes it was queued for.
    pub fn poll_now(&self, id: TaskId) {
        let mut table = self.table.borrow_mut();
        if !table.find(id).is_some_and(|slot| slot.role().is_live_future()) {
            return;
        }
        let Some(task) = Taken::from(table.slot(id.index), id.index) else {
            // It is further up the stack, where a host has run a checkpoint.
            drop(table);
            return self.wake(id);
        };
        table.dequeue(id.index);
        if task.role == Role::Dormant {
            table.set_role(id.index, Role::Future);
        }
        let name = table.extras(id.index).and_then(|extras| extras.name.clone());
        drop(table);
        if name.is_none() && self.inherited.borrow().is_none() {
            return self.poll(task, self.running.get());
        }
        self.poll_in_own_scope(task, name);
    }

    #[inline(never)]
    fn poll_in_own_scope(&self, task: Taken, name: Option<Rc<str>>) {
        let poll = || self.within(None::<Scope>, || self.poll(task, self.running.get()));
        match name {
            Some(name) => self.span(Span::Resumed(&name), poll),
            None => poll(),
        }
    }

    /// `interrupted` is the task further up the stack, if any.
    #[inline(always)]
    fn poll(&self, Taken { id, mut body, role, location }: Taken, interrupted: Option<TaskId>) {
        if role == Role::Aborted {
            return self.retire_failed(id.index, body, JoinError::Cancelled);
        }
        let waker = waker::new(self.id, id);
        self.running.set(Some(id));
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

    #[inline(always)]
    fn put_back(&self, index: u32, body: Body) {
        let mut table = self.table.borrow_mut();
        let slot = table.slot(index);
        if slot.role() == Role::Cancelled {
            drop(table);
            return self.retire(index, body);
        }
        slot.put_back(body);
    }

    /// Calls a listener or a frame callback, with the checkpoint that follows every callback that
    /// the loop itself calls.
    pub fn call(&self, location: Location, f: impl FnOnce()) {
        self.call_ahead_of_tick(location, || {
            self.schedule.await_tick();
            f();
        });
    }

    /// For a callback that itself awaits the frame's tick, as late as it can.
    pub fn call_ahead_of_tick(&self, location: Location, f: impl FnOnce()) {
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
