//! Runs a task or a callback, performs the checkpoint after it, and charges its time.

use std::cell::RefMut;
use std::rc::Rc;

use super::queue::Queue;
use super::{checkpoint, queue_control};
use crate::core::probe::{AttachedProbe, Note, Probe, Span, TaskInfo};
use crate::core::{Core, Location};
use crate::reactor::Driver;
use crate::sched::priority::Priority;
use crate::sched::selector::{Age, Pick, PriorityMask};
use crate::sys::HAS_FAST_PATHS;
use crate::task::{Table, lifecycle};
use crate::util::instant::Instant;
use crate::util::virtual_clock::Step;

/// Runs the oldest task of the highest priority that `mask` allows, if there is one.
#[inline(always)]
pub fn next(core: &Core, mask: PriorityMask) {
    // With a driver a check is always due, and the turn has tested for that already.
    let has_driver = !core.next_check().is_before(core.now()) && core.parker().driver().is_some();
    next_with(core, mask, has_driver);
}

/// Like [`next`]. Unless `needs_driver`, a plain task may be polled without the driver's knowledge.
#[inline(always)]
pub fn next_with(core: &Core, mask: PriorityMask, needs_driver: bool) {
    let mut table = core.tasks().table();
    let Some(pick) = table.selector.pop_fast(mask) else { return next_slow(core, table, mask) };
    if needs_driver || table.slot(pick.task).plain_lane().is_none() {
        drop(table);
        // With a copy, only this path builds the pick in memory.
        return task(core, &{ pick });
    }
    match core.probe().watcher() {
        None => picked(core, table, pick, Particulars::default()),
        watcher => picked(core, table, pick, Particulars { watcher, ..Particulars::default() }),
    }
}

#[inline(never)]
fn next_slow(core: &Core, mut table: RefMut<'_, Table>, mask: PriorityMask) {
    let Some(pick) = table.selector.pop(mask, core.now()) else { return };
    if HAS_FAST_PATHS && !pick.is_on_share && table.slot(pick.task).plain_lane().is_some() {
        return picked(core, table, pick, Particulars::of_loop(core));
    }
    any(core, table, pick);
}

/// Runs a task that has been picked.
#[inline(never)]
pub fn task(core: &Core, pick: &Pick) {
    any(core, core.tasks().table(), *pick);
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn any(core: &Core, table: RefMut<'_, Table>, pick: Pick) {
    let (name, queue) = table.name_and_queue(pick.task);
    let (name, queue) = (name.as_deref(), queue.as_ref());
    picked(core, table, pick, Particulars { name, queue, ..Particulars::of_loop(core) });
}

/// What most runs lack. A caller that leaves one out gets a copy of [`picked`] without its code.
#[derive(Default)]
struct Particulars<'a> {
    name: Option<&'a str>,
    queue: Option<&'a Rc<Queue>>,
    watcher: Option<&'a AttachedProbe>,
    driver: Option<&'a dyn Driver>,
}

impl Particulars<'_> {
    #[inline(always)]
    fn of_loop(core: &Core) -> Particulars<'_> {
        let (watcher, driver) = (core.probe().watcher(), core.parker().driver());
        Particulars { watcher, driver, ..Particulars::default() }
    }
}

/// Polls a task of any kind, performs the checkpoint, and charges the time.
#[inline(always)]
fn picked(core: &Core, mut table: RefMut<'_, Table>, pick: Pick, particulars: Particulars<'_>) {
    let Particulars { name, queue, watcher, driver } = particulars;
    let Pick { age, priority, is_on_share, .. } = pick;
    let Some(task) = table.take(pick.task) else { return };
    drop(table);
    // Dropping an aborted future is not its queue's work.
    let queue = queue.filter(|_| !task.state.is_aborted());
    let (id, started) = (task.id.waker, core.now());
    let mut info = TaskInfo { name, queue, ..TaskInfo::new(task.location, priority, age.time()) };
    if watcher.is_some() {
        info.arrival = core.probe().take_arrival(id, age.time());
        core.probe().await_yield(core.clock().as_virtual().is_none().then_some(id));
    }
    if is_on_share {
        core.running().set_on_share(true);
    }
    let run = Run::begin(core, info, watcher);
    lifecycle::poll(core, driver, task, None);
    run.end(core);
    if watcher.is_some() {
        core.probe().note_yield(id, started, core.now());
    }
    if is_on_share {
        core.running().set_on_share(false);
        core.tasks().table().selector.spend_share(priority, core.now() - started);
    }
}

/// A task that is under way, of any kind. A [driver](crate::reactor::Driver) uses this directly,
/// since it learns only afterwards whether it had any work.
pub struct Run<'a> {
    task: TaskInfo<'a>,
    /// The start time that was given to the probe, if it is watching.
    watched_from: Option<Instant>,
    started: Instant,
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn begin(core: &Core, task: TaskInfo<'a>, watcher: Option<&AttachedProbe>) -> Self {
        let watched_from = watcher.map(|_| core.probe().open(core.now()));
        if let Some((probe, start)) = watcher.zip(watched_from) {
            probe.begin_task(task, start);
        }
        if let Some(queue) = task.queue {
            queue.is_charging.set(true);
        }
        Run { task, watched_from, started: core.now() }
    }

    /// Drains the microtasks, makes the turn's one clock read, and charges the time.
    #[inline(always)]
    pub fn end(self, core: &Core) {
        checkpoint::perform(core);
        self.charge(core);
    }

    /// Like `end`, for a run that ends in the middle of user code, where no microtask may run.
    #[inline(always)]
    pub fn charge(self, core: &Core) {
        let Run { task, watched_from, started } = self;
        let mut ended = core.clock().estimate(Step::EndOfTask);
        // An estimate that has gone backwards wraps to a long time, and so gets checked.
        let mut ran = ended.as_nanos().wrapping_sub(started.as_nanos());
        let is_notable = core.probe().is_notable(ran);
        if is_notable {
            ended = core.clock().synchronize();
            ran = ended.nanos_since(started);
        }
        core.set_now(ended);
        match task.queue {
            Some(queue) => {
                queue.account().count_run(ran);
                queue_control::charge(core, queue, task.priority, started, ended);
            }
            None => core.queues().built_in_account(task.priority).count_run(ran),
        }
        if let Some((start, probe)) = watched_from.zip(core.probe().get()) {
            let end = core.probe().close(ended);
            probe.end_task(task, start, end);
        }
        if is_notable {
            // With a copy, only this path builds the task in memory.
            note_slow(core, &{ task }, started);
        }
    }

    /// Ends a run in which nothing happened, and which therefore counts as no task.
    pub fn discard(self, core: &Core) {
        core.set_now(core.clock().peek());
        if let Some(probe) = self.watched_from.and(core.probe().get()) {
            core.probe().close(Instant::ZERO);
            probe.discard_task();
        }
    }
}

#[cold]
#[inline(never)]
fn note_slow(core: &Core, info: &TaskInfo<'_>, started: Instant) {
    core.probe().note(Note::TaskRan(info, started));
}

/// Runs tasks in the usual order, until the next one is a task that was queued after this call
/// began.
pub fn backlog(core: &Core, mask: PriorityMask, is_over: &dyn Fn() -> bool) {
    let tasks = core.tasks();
    let fence = tasks.fence(core.now());
    while !is_over() && tasks.next_age(mask).is_some_and(|age| age < fence) {
        next_slow(core, tasks.table(), mask);
    }
}

/// Runs a callback that waited outside the table as if it were a task of `priority`.
pub fn unlisted(core: &Core, priority: Priority, location: Location, age: Age, f: impl FnOnce()) {
    let run =
        Run::begin(core, TaskInfo::new(location, priority, age.time()), core.probe().watcher());
    core.isolate(location, f);
    run.end(core);
}

/// Runs code that came into the loop from outside. It is no task, and a panic in it is not caught,
/// but it is reported like one if it is slow.
pub fn entry<R>(core: &Core, location: Location, f: impl FnOnce() -> R) -> R {
    let started = core.now();
    let result = core.span(Span::callback(location), || {
        let result = f();
        checkpoint::perform(core);
        result
    });
    if core.probe().is_notable(core.synchronize().nanos_since(started)) {
        note_slow(core, &TaskInfo::new(location, Priority::default(), started), started);
    }
    result
}

/// Calls a listener or a frame callback, as one of several in a task or frame.
pub fn callback(core: &Core, location: Location, f: impl FnOnce()) {
    core.probe().timed_span(core.clock(), Span::callback(location), || {
        core.isolate(location, f);
        checkpoint::perform(core);
    });
}
