//! Running a task or a callback: the call, the checkpoint after it, and the account of its time.

use std::mem::ManuallyDrop;

use super::queue::{Account, QueueRef};
use super::{checkpoint, queue_control};
use crate::core::probe::{Note, Span, TaskInfo};
use crate::core::tasks::{Picked, Taken, lifecycle};
use crate::core::{Core, Location};
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{Age, Reach};

/// Runs the oldest task of the highest priority within `reach`, if there is one.
#[inline(always)]
pub fn next(core: &Core, reach: Reach) {
    if core.probe().is_watching() {
        return next_watched(core, reach);
    }
    match core.tasks().pick_unrivalled(reach) {
        Some(picked) => plain_or_described(core, picked),
        None => next_among_rivals(core, reach),
    }
}

#[inline(never)]
fn next_watched(core: &Core, reach: Reach) {
    match core.tasks().pick(reach, core.now()) {
        Some(Picked { task, age, plain: Some(priority), .. }) => {
            watched_task(core, task, priority, age)
        }
        Some(picked) => described_task(core, picked),
        None => {}
    }
}

#[inline(never)]
fn next_among_rivals(core: &Core, reach: Reach) {
    if let Some(picked) = core.tasks().pick(reach, core.now()) {
        any_task(core, picked);
    }
}

pub fn task(core: &Core, picked: Picked) {
    any_task(core, picked);
}

#[inline(always)]
fn any_task(core: &Core, picked: Picked) {
    if core.probe().is_watching() {
        return described_task(core, picked);
    }
    let may_be_member = picked.plain.is_none() && !picked.is_on_share;
    let Some(queue) = may_be_member.then(|| core.tasks().only_queue(&picked.task)).flatten() else {
        return plain_or_described(core, picked);
    };
    let (location, started, priority) = (picked.task.location, core.now(), queue.priority());
    lifecycle::poll(core, picked.task, None);
    checkpoint::perform(core);
    if account(core, queue.account(), started) {
        let info = TaskInfo::new(location, QueueRef::Custom(queue.clone()), picked.age.time());
        core.probe().note(Note::TaskRan(&TaskInfo { priority, ..info }, started));
    }
    queue_control::charge(core, &queue, started, core.now());
}

#[inline(always)]
fn plain_or_described(core: &Core, picked: Picked) {
    let Some(priority) = picked.plain else { return described_task(core, picked) };

    // The usual task needs no description, unless it turns out to be slow.
    let (location, started, age) = (picked.task.location, core.now(), picked.age);
    lifecycle::poll(core, picked.task, None);
    checkpoint::perform(core);
    if account(core, core.queues().built_in_account(priority), started) {
        note_slow(core, location, priority, age.time(), started);
    }
}

#[inline(always)]
fn watched_task(core: &Core, task: Taken, priority: Priority, age: Age) {
    let arrival = core.probe().take_arrival(task.id, age.time());
    let (location, queue) = (task.location, QueueRef::BuiltIn(priority));
    // It owns nothing.
    let info = ManuallyDrop::new(TaskInfo { location, name: None, queue, priority, arrival });
    let (id, started) = (task.id, core.now());
    core.probe().await_yield(core.clock().as_virtual().is_none().then_some(id));
    described(core, &info, || lifecycle::poll(core, task, None));
    core.probe().note_yield(id, started, core.now());
}

#[inline(never)]
fn described_task(core: &Core, Picked { task, age, is_on_share, .. }: Picked) {
    let mut info = core.tasks().describe(task.id, age.time());
    if core.probe().is_watching() {
        info.arrival = core.probe().take_arrival(task.id, age.time());
    }
    let started = core.now();
    core.running().is_on_share.set(is_on_share);
    described(core, &info, || lifecycle::poll(core, task, None));
    if core.running().is_on_share.take() {
        core.tasks().spend_share(info.priority, core.now() - started);
    }
}

/// Runs work that was given its turn on the minimum share of `priority`, and could not take it then.
pub fn on_share<R>(core: &Core, priority: Priority, f: impl FnOnce() -> R) -> R {
    struct Spend<'a>(&'a Core, Priority, Instant);

    impl Drop for Spend<'_> {
        fn drop(&mut self) {
            let Spend(core, priority, started) = *self;
            core.running().is_on_share.set(false);
            core.tasks().spend_share(priority, core.clock().estimate() - started);
        }
    }

    let was_on_share = core.running().is_on_share.replace(true);
    let _spend = (!was_on_share).then(|| Spend(core, priority, core.clock().estimate()));
    f()
}

/// Runs tasks in the usual order, until it is the turn of one that was queued meanwhile.
pub fn backlog(core: &Core, reach: Reach, is_over: &dyn Fn() -> bool) {
    let tasks = core.tasks();
    let fence = tasks.fence(core.now());
    while !is_over()
        && tasks.next_age(reach).is_some_and(|age| age < fence)
        && let Some(picked) = tasks.pick(reach, core.now())
    {
        task(core, picked);
    }
}

/// Runs a callback that waited outside the table as if it were a task of `priority`.
pub fn unlisted(core: &Core, priority: Priority, location: Location, age: Age, f: impl FnOnce()) {
    let info = TaskInfo::new(location, QueueRef::BuiltIn(priority), age.time());
    described(core, &info, || {
        core.isolate(location, f);
    });
}

/// Runs code that came into the loop from outside. It is no task, and a panic in it is not caught,
/// but it is reported like one if it is slow.
pub fn entry<R>(core: &Core, location: Location, f: impl FnOnce() -> R) -> R {
    let started = core.now();
    let result = core.span(Span::Callback(location), || {
        let result = f();
        checkpoint::perform(core);
        result
    });
    if core.probe().is_notable(core.synchronize().nanos_since(started)) {
        note_slow(core, location, Priority::default(), started, started);
    }
    result
}

/// Calls a listener or a frame callback, as one of several in a task or frame.
pub fn callback(core: &Core, location: Location, f: impl FnOnce()) {
    let started = core.clock().now();
    core.span(Span::Callback(location), || {
        core.isolate(location, f);
        checkpoint::perform(core);
    });
    if core.probe().is_notable(core.clock().now().nanos_since(started)) {
        core.probe().note(Note::CallbackRan(location, started));
    }
}

/// A guest's work, which counts as a task only if there turns out to be any.
#[cfg(feature = "tokio")]
pub struct Tentative {
    info: TaskInfo,
    watched_from: Option<Instant>,
}

#[cfg(feature = "tokio")]
impl Tentative {
    pub fn begin(core: &Core, info: TaskInfo) -> Tentative {
        Tentative { watched_from: begin(core, &info), info }
    }

    pub fn confirm(self, core: &Core) {
        end(core, &self.info, core.now(), self.watched_from);
    }

    pub fn discard(self, core: &Core) {
        core.set_now(core.clock().glance());
        if self.watched_from.is_some() {
            core.probe().close(Instant::DAWN);
            core.probe().tell(|probe| probe.discard_task());
        }
    }
}

#[inline(always)]
fn described(core: &Core, info: &TaskInfo, run: impl FnOnce()) {
    let (started, watched_from) = (core.now(), begin(core, info));
    run();
    end(core, info, started, watched_from);
}

/// If the probe is watching, returns the start that it was told.
#[inline(always)]
fn begin(core: &Core, info: &TaskInfo) -> Option<Instant> {
    let probe = core.probe().watcher()?;
    let start = core.probe().open(core.now());
    probe.begin_task(info, start);
    Some(start)
}

#[inline(always)]
fn end(core: &Core, info: &TaskInfo, started: Instant, watched_from: Option<Instant>) {
    checkpoint::perform(core);
    let is_notable = account(core, core.queues().account(&info.queue), started);
    if let Some(start) = watched_from {
        core.probe().tell(|probe| probe.end_task(info, start, core.probe().close(core.now())));
    }
    if is_notable {
        core.probe().note(Note::TaskRan(info, started));
    }
    if let Some(queue) = info.queue.custom() {
        queue_control::charge(core, queue, started, core.now());
    }
}

/// Makes the turn's one clock read. Returns whether the probe wants to hear of the task.
#[inline(always)]
fn account(core: &Core, account: &Account, started: Instant) -> bool {
    let mut ended = core.clock().estimate();
    // An estimate that has gone backwards wraps to a long time, and so gets checked.
    let mut ran = ended.as_nanos().wrapping_sub(started.as_nanos());
    let is_notable = core.probe().is_notable(ran);
    if is_notable {
        ended = core.clock().synchronize();
        ran = ended.nanos_since(started);
    }
    core.set_now(ended);
    account.count_run(ran);
    is_notable
}

#[cold]
#[inline(never)]
fn note_slow(core: &Core, location: Location, at: Priority, ready_at: Instant, started: Instant) {
    let info = TaskInfo::new(location, QueueRef::BuiltIn(at), ready_at);
    core.probe().note(Note::TaskRan(&info, started));
}
