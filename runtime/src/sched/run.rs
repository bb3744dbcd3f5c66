//! Runs a task or a callback, performs the checkpoint after it, and charges its time.

use std::borrow::{Borrow, Cow};
use std::cell::RefMut;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::rc::Rc;

use super::queue::Queue;
use super::{checkpoint, queue_control};
use crate::core::probe::{Arrival, AttachedProbe, Note, Probe, Span, TaskInfo};
use crate::core::{Core, Location};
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
    if !HAS_FAST_PATHS || needs_driver || core.probe().is_watching() {
        return next_slow(core, mask);
    }
    let mut table = core.tasks().table();
    match table.selector.pop_fast(mask) {
        Some(pick) => dispatch::<false>(core, table, pick, None),
        None => {
            drop(table);
            next_slow(core, mask);
        }
    }
}

#[inline(never)]
fn next_slow(core: &Core, mask: PriorityMask) {
    let mut table = core.tasks().table();
    if let Some(pick) = table.selector.pop(mask, core.now()) {
        dispatch::<true>(core, table, pick, core.probe().watcher());
    }
}

/// Runs a task that has been picked.
#[inline(never)]
pub fn task(core: &Core, pick: Pick) {
    described(core, core.tasks().table(), pick, core.probe().watcher());
}

/// Runs a task of any kind: with a name, in a queue, or on a share.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn described(
    core: &Core,
    mut table: RefMut<'_, Table>,
    pick: Pick,
    watcher: Option<&AttachedProbe>,
) {
    let Pick { task, age, priority, is_on_share } = pick;
    let (name, queue) = table.name_and_queue(task);
    let Some(task) = table.take(task) else { return };
    drop(table);
    // Dropping an aborted future is not its queue's work.
    let (queue, started) = (queue.filter(|_| !task.state.is_aborted()), core.now());
    let arrival = watcher.map(|_| core.probe().take_arrival(task.id.waker, age.time()));
    let plain = Plain { location: task.location, priority, age, arrival };
    core.running().set_on_share(is_on_share);
    let run = Run::begin(core, Member { plain, name: &name, queue: &queue }, watcher);
    lifecycle::poll(core, task, None);
    run.end(core);
    if core.running().is_on_share() {
        core.running().set_on_share(false);
        core.tasks().table().selector.spend_share(priority, core.now() - started);
    }
}

/// A plain task is described only if someone asks, so the compiler leaves most of `Run` out.
#[inline(always)]
fn dispatch<const MAY_HAVE_DRIVER: bool>(
    core: &Core,
    mut table: RefMut<'_, Table>,
    pick: Pick,
    watcher: Option<&AttachedProbe>,
) {
    if !HAS_FAST_PATHS || pick.is_on_share || table.slot(pick.task).plain_lane().is_none() {
        if MAY_HAVE_DRIVER {
            return described(core, table, pick, watcher);
        }
        drop(table);
        // Passing `pick` itself would make the fast path store it too.
        return task(core, Pick { ..pick });
    }
    let Some(task) = table.take(pick.task) else { return };
    drop(table);
    let (id, started, Pick { age, priority, .. }) = (task.id.waker, core.now(), pick);
    let arrival = watcher.map(|_| core.probe().take_arrival(id, age.time()));
    if watcher.is_some() {
        core.probe().await_yield(core.clock().as_virtual().is_none().then_some(id));
    }
    let run = Run::begin(core, Plain { location: task.location, priority, age, arrival }, watcher);
    if MAY_HAVE_DRIVER {
        lifecycle::poll(core, task, None);
    } else {
        lifecycle::poll_directly(core, task, None);
    }
    run.end(core);
    if watcher.is_some() {
        core.probe().note_yield(id, started, core.now());
    }
}

/// What a run needs to know of its task.
pub trait Describe {
    fn priority(&self) -> Priority;
    fn queue(&self) -> Option<&Rc<Queue>>;
    fn info(&self) -> impl Deref<Target = TaskInfo>;
}

impl<T: Borrow<TaskInfo>> Describe for T {
    fn priority(&self) -> Priority {
        self.borrow().priority
    }

    fn queue(&self) -> Option<&Rc<Queue>> {
        self.borrow().queue.as_ref()
    }

    fn info(&self) -> impl Deref<Target = TaskInfo> {
        Borrow::<TaskInfo>::borrow(self)
    }
}

/// A task that has neither a name nor a queue. Its `TaskInfo` is built only on demand.
#[derive(Clone, Copy)]
struct Plain {
    location: Location,
    priority: Priority,
    age: Age,
    arrival: Option<Arrival>,
}

impl Describe for Plain {
    #[inline(always)]
    fn priority(&self) -> Priority {
        self.priority
    }

    #[inline(always)]
    fn queue(&self) -> Option<&Rc<Queue>> {
        None
    }

    #[inline(always)]
    fn info(&self) -> impl Deref<Target = TaskInfo> {
        let Plain { location, priority, age, arrival } = *self;
        let arrival = arrival.unwrap_or(Arrival::unposted(age.time()));
        // This description owns nothing.
        ManuallyDrop::new(TaskInfo { location, name: None, queue: None, priority, arrival })
    }
}

/// A task that may have a name or a queue. A `TaskInfo` in its place would cost a switch 2% more.
struct Member<'a> {
    plain: Plain,
    name: &'a Option<Rc<str>>,
    queue: &'a Option<Rc<Queue>>,
}

impl Describe for Member<'_> {
    #[inline(always)]
    fn priority(&self) -> Priority {
        self.plain.priority
    }

    #[inline(always)]
    fn queue(&self) -> Option<&Rc<Queue>> {
        self.queue.as_ref()
    }

    #[inline(always)]
    fn info(&self) -> impl Deref<Target = TaskInfo> {
        let (name, queue) = (self.name.clone(), self.queue.clone());
        Cow::<TaskInfo>::Owned(TaskInfo { name, queue, ..*self.plain.info() })
    }
}

/// A task that is under way, of any kind. A [driver](crate::reactor::Driver) uses this directly,
/// since it learns only afterwards whether it had any work.
pub struct Run<T = TaskInfo> {
    task: T,
    /// The start time that was given to the probe, if it is watching.
    watched_from: Option<Instant>,
    started: Instant,
}

impl<T: Describe> Run<T> {
    #[inline(always)]
    pub fn begin(core: &Core, task: T, watcher: Option<&AttachedProbe>) -> Self {
        let watched_from = watcher.map(|_| core.probe().open(core.now()));
        if let Some((probe, start)) = watcher.zip(watched_from) {
            probe.begin_task(&task.info(), start);
        }
        if let Some(queue) = task.queue() {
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
        match task.queue() {
            Some(queue) => {
                queue.account().count_run(ran);
                queue_control::charge(core, queue, task.priority(), started, ended);
            }
            None => core.queues().built_in_account(task.priority()).count_run(ran),
        }
        if let Some((start, probe)) = watched_from.zip(core.probe().get()) {
            let end = core.probe().close(ended);
            probe.end_task(&task.info(), start, end);
        }
        if is_notable {
            note_slow(core, &task.info(), started);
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
fn note_slow(core: &Core, info: &TaskInfo, started: Instant) {
    core.probe().note(Note::TaskRan(info, started));
}

/// Runs tasks in the usual order, until the next one is a task that was queued after this call
/// began.
pub fn backlog(core: &Core, mask: PriorityMask, is_over: &dyn Fn() -> bool) {
    let tasks = core.tasks();
    let fence = tasks.fence(core.now());
    while !is_over() && tasks.next_age(mask).is_some_and(|age| age < fence) {
        next_slow(core, mask);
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
