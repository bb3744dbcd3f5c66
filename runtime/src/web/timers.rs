//! `setTimeout` and `setInterval`, by Chromium's rules or by Node's.

use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::Web;
use super::node_lists::Listed;
use crate::core::callbacks::CallbackHandle;
use crate::core::{Core, Location, context};
use crate::sched::{Scope, checkpoint};
use crate::task::{CallbackTask, Repeat};
use crate::util::instant::Instant;
use crate::web::profile::{PhaseQueue, Profile};

const DEEPEST_UNCLAMPED: u32 = 6;
const CLAMPED_DELAY: Duration = Duration::from_millis(4);
const NODE_LEAST_DELAY: Duration = Duration::from_millis(1);

/// Runs `f` in a task of the default priority, no sooner than `delay` from now.
///
/// A zero delay queues the task at once. From the seventh timer nested in another, the delay is at
/// least 4 ms. While the loop is [hidden](crate::frame::set_visibility), a delay other than zero
/// ends on a whole second. In the [Node profile](crate::node), the delay is at least 1 ms and
/// nesting does not matter.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "setTimeout")]
pub fn set_timeout(delay: Duration, f: impl FnOnce() + 'static) -> CallbackHandle {
    let mut f = Some(f);
    let call = move || {
        if let Some(f) = f.take() {
            f();
        }
    };
    CallbackHandle::of_task(start("set_timeout", Kind::Timeout, delay, call))
}

/// Runs `f` every `period` until it is cancelled, by the rules of [`set_timeout`].
///
/// Each run counts as one more level of nesting. Missed runs are skipped. A panic ends that run
/// alone.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "setInterval")]
pub fn set_interval(period: Duration, f: impl FnMut() + 'static) -> CallbackHandle {
    CallbackHandle::of_task(start("set_interval", Kind::Interval, period, f))
}

/// Like [`set_interval`], and gives `f` the timer's handle, by which it can stop itself.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_interval_with(
    period: Duration,
    mut f: impl FnMut(&CallbackHandle) + 'static,
) -> CallbackHandle {
    // The reference is weak, since the timer's task owns this closure.
    let own = Rc::new(OnceCell::<Weak<CallbackTask>>::new());
    let seen = own.clone();
    let call = move || {
        if let Some(timer) = seen.get().and_then(Weak::upgrade) {
            f(&CallbackHandle::of_task(timer));
        }
    };
    let timer = start("set_interval_with", Kind::Interval, period, call);
    own.get_or_init(|| Rc::downgrade(&timer));
    CallbackHandle::of_task(timer)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Timeout,
    Interval,
}

struct Timer {
    web: Rc<Web>,
    kind: Kind,
    delay: Duration,
    nesting: u32,
    due: Instant,
    location: Location,
    /// The timer's place in Node's list for its delay. The browser profile has none.
    listed: Option<Rc<Cell<Option<Listed>>>>,
}

#[track_caller]
fn start(
    caller: &str,
    kind: Kind,
    delay: Duration,
    mut f: impl FnMut() + 'static,
) -> Rc<CallbackTask> {
    let location = std::panic::Location::caller();
    context::with(caller, |core| {
        let web = Web::of(core);
        let scope = web.scope(PhaseQueue::Timers);
        let nesting = web.timer_nesting.get().saturating_add(1);
        let listed = (web.profile() == Profile::Node).then(Rc::default);
        let due = core.clock().now();
        let mut timer = Timer { web, kind, delay, nesting, due, location, listed: listed.clone() };
        let delay = timer.clamped_delay();
        timer.due += delay;
        let due = timer.due;
        let task = CallbackTask::repeating(core, scope.into(), location, move |core, task| {
            match timer.listed.clone() {
                None => timer.fire_as_chromium(core, task, &mut f),
                Some(listed) => timer.fire_as_node(core, task, &listed, &mut f),
            }
            if kind == Kind::Interval { Repeat::Again } else { Repeat::Done }
        });
        match listed {
            None => schedule(core, &task, delay, due),
            Some(listed) => listed.set(enlist(core, &task, delay, due)),
        }
        task
    })
}

fn schedule(core: &Core, task: &CallbackTask, delay: Duration, due: Instant) {
    if delay.is_zero() {
        task.schedule_now(core);
    } else {
        task.schedule_at(core, due);
    }
}

fn enlist(core: &Core, task: &CallbackTask, delay: Duration, due: Instant) -> Option<Listed> {
    let (listed, due) = Listed::join(core, task.task()?, delay, due);
    task.schedule_at(core, due);
    Some(listed)
}

impl Timer {
    fn clamped_delay(&self) -> Duration {
        match self.web.profile() {
            Profile::Node => self.delay.max(NODE_LEAST_DELAY),
            Profile::Browser if self.nesting > DEEPEST_UNCLAMPED => self.delay.max(CLAMPED_DELAY),
            Profile::Browser => self.delay,
        }
    }

    /// An interval re-arms before its callback, and the callback's microtasks keep its level.
    fn fire_as_chromium(&mut self, core: &Core, task: &CallbackTask, f: &mut dyn FnMut()) {
        let nesting = self.nesting;
        if self.kind == Kind::Interval {
            let previous = self.clamped_delay();
            self.nesting = self.nesting.saturating_add(1);
            let (period, now) = (self.clamped_delay(), core.clock().now());
            // A tick that would follow this late one almost at once is skipped too.
            let grid = if period == previous { self.due } else { now };
            self.due = grid.next_on_grid(period, now + period / 20);
            schedule(core, task, period, self.due);
        }
        self.web.timer_nesting.set(nesting);
        core.isolate(self.location, f);
        checkpoint::perform(core);
        self.web.timer_nesting.set(0);
    }

    /// An interval re-arms after its callback, counting from when that began.
    fn fire_as_node(
        &self,
        core: &Core,
        task: &CallbackTask,
        listed: &Cell<Option<Listed>>,
        f: &mut dyn FnMut(),
    ) {
        if let Some(listed) = listed.take() {
            listed.run();
        }
        let next = core.clock().now() + self.clamped_delay();
        core.running().within(Scope::default(), || core.isolate(self.location, f));
        if self.kind == Kind::Interval {
            listed.set(enlist(core, task, self.clamped_delay(), next));
        }
    }
}
