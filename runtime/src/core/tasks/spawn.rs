//! Adding tasks. Each function panics at the loop's limit, unless it says otherwise.

use super::body::{self, Body};
use super::id::TaskId;
use super::slot::Placement;
use super::state::{Kind, State};
use super::table::{NewTask, lane_of};
use super::wake;
use crate::core::{Core, Location, context};
use crate::ground::priority::Priority;

/// Larger futures get an allocation of their own, since every move copies them across the stack.
const LARGEST_INLINE_FUTURE: usize = 4096;

/// `caller` is the public function that needs a loop for this.
#[inline]
#[track_caller]
pub fn body_of<F: Future + 'static>(caller: &str, future: F) -> Body {
    if const { size_of::<F>() > LARGEST_INLINE_FUTURE } {
        inline_body_of(caller, Box::pin(future))
    } else {
        inline_body_of(caller, future)
    }
}

#[inline]
#[track_caller]
fn inline_body_of<F: Future + 'static>(caller: &str, future: F) -> Body {
    context::with(caller, |core| body::future(core.pool(), future))
}

/// Queues `f` in a built-in queue.
#[inline]
pub fn post(core: &Core, priority: Priority, location: Location, f: impl FnOnce(&Core) + 'static) {
    core.tasks().assert_room();
    callback(core, body::closure(core.pool(), || context::current(f)), priority, location);
}

/// Queues a callback in a built-in queue, whatever the limit.
#[inline(never)]
pub fn callback(core: &Core, body: Body, priority: Priority, location: Location) -> TaskId {
    let state = State::new(Kind::Callback);
    submit(core, NewTask { body, state, lane: lane_of(priority), location, born: core.now() })
}

/// Queues a future in a built-in queue, for a `JoinHandle` that is about to be made.
#[inline(never)]
pub(super) fn joinable(core: &Core, body: Body, priority: Priority, location: Location) -> TaskId {
    core.tasks().assert_room();
    let state = State::new(Kind::Future).with_handle(true);
    submit(core, NewTask { body, state, lane: lane_of(priority), location, born: core.now() })
}

#[inline(always)]
fn submit(core: &Core, new: NewTask) -> TaskId {
    if core.probe().is_watching() {
        return submit_watched(core, new);
    }
    core.tasks().table().insert(new, Some(core.now()))
}

#[cold]
fn submit_watched(core: &Core, new: NewTask) -> TaskId {
    let task = core.tasks().table().insert(new, None);
    wake::enqueue(core, task);
    task
}

/// Adds a task anywhere, without queueing it.
pub fn add(
    core: &Core,
    body: Body,
    kind: Kind,
    placement: Placement,
    location: Location,
) -> TaskId {
    core.tasks().assert_room();
    let new = NewTask {
        body,
        state: State::new(kind),
        lane: lane_of(Priority::default()),
        location,
        born: core.now(),
    };
    let mut table = core.tasks().table();
    let task = table.insert(new, None);
    table.place(task.index, placement);
    task
}
