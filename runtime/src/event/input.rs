//! Events that the loop dispatches: discrete ones in `Input` tasks, continuous ones in the frame.

use std::any::Any;
use std::cell::RefCell;
use std::convert::Infallible;

use super::{Bubbles, Event, EventTarget, Outcome};
use crate::core::tasks::spawn;
use crate::core::{Core, Local, Location, context};
use crate::ground::priority::Priority;
use crate::pacing::{self, Pacer, Visibility};
use crate::promise::Promise;

/// If frames stall, a batch is dispatched in a task when it has grown to this.
const LARGEST_BATCH: usize = 1024;

impl EventTarget {
    /// Has the loop dispatch `event` in an `Input` task, with microtasks between the listeners.
    ///
    /// Continuous events that were posted earlier are dispatched first, so order is kept. The
    /// promise gives the outcome, for a default action; it may be dropped.
    ///
    /// # Panics
    ///
    /// Outside a loop. From other threads, use a [`sender`](Self::sender).
    #[track_caller]
    pub fn post<E: 'static>(&self, event: E, bubbles: Bubbles) -> Promise<Outcome, Infallible> {
        let location = std::panic::Location::caller();
        let (outcome, resolver) = Promise::pending_at(location);
        let target = self.clone();
        context::with("EventTarget::post", |core| {
            post_batches(core);
            spawn::post(core, Priority::Input, location, move |core| {
                resolver.resolve(Event::new(&target, event, Vec::new()).fire(core, bubbles));
            });
        });
        outcome
    }

    /// Has the loop dispatch `event` at the start of the next frame, as browsers do pointer moves.
    ///
    /// Of several events of one type for one target, listeners get only the last, with the others
    /// in [`Event::coalesced`]. While the loop is hidden, each goes in an `Input` task.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn post_continuous<E: 'static>(&self, event: E, bubbles: Bubbles) {
        let location = std::panic::Location::caller();
        context::with("EventTarget::post_continuous", |core| {
            coalesce(core, self, event, bubbles, location, post_batches);
        });
    }
}

struct Batch<E> {
    target: EventTarget,
    bubbles: Bubbles,
    events: Vec<E>,
}

trait AnyBatch: Any {
    fn fire(self: Box<Self>, core: &Core);
}

impl<E: 'static> AnyBatch for Batch<E> {
    fn fire(mut self: Box<Self>, core: &Core) {
        if let Some(last) = self.events.pop() {
            Event::new(&self.target, last, self.events).fire(core, self.bubbles);
        }
    }
}

#[derive(Default)]
struct Batches(RefCell<Vec<(Box<dyn AnyBatch>, Location)>>);

impl Local for Batches {
    fn new(_: &Core) -> Self {
        Batches::default()
    }
}

/// Adds `event` to its batch. `flush` is called if the batches cannot wait for a frame.
pub(super) fn coalesce<E: 'static>(
    core: &Core,
    target: &EventTarget,
    event: E,
    bubbles: Bubbles,
    location: Location,
    flush: fn(&Core),
) {
    let batches = core.local::<Batches>();
    let mut batches = batches.0.borrow_mut();
    let mut of_this_type =
        batches.iter_mut().filter_map(|(batch, _)| (&mut **batch as &mut dyn Any).downcast_mut());
    let size = match of_this_type.find(|batch: &&mut Batch<E>| batch.target == *target) {
        Some(batch) => {
            batch.bubbles = bubbles;
            batch.events.push(event);
            batch.events.len()
        }
        None => {
            let batch = Batch { target: target.clone(), bubbles, events: vec![event] };
            batches.push((Box::new(batch), location));
            1
        }
    };
    drop(batches);
    if size == LARGEST_BATCH || core.local::<Pacer>().visibility() == Visibility::Hidden {
        flush(core);
    } else {
        pacing::request_frame(core);
    }
}

fn take_batches(core: &Core) -> Vec<(Box<dyn AnyBatch>, Location)> {
    core.existing_local::<Batches>().map(|batches| batches.0.take()).unwrap_or_default()
}

pub(crate) fn has_batches(core: &Core) -> bool {
    core.existing_local::<Batches>().is_some_and(|batches| !batches.0.borrow().is_empty())
}

/// Dispatches the continuous events now.
pub(crate) fn fire_batches(core: &Core) {
    for (batch, location) in take_batches(core) {
        core.isolate(location, || batch.fire(core));
    }
}

/// Has the continuous events dispatched in tasks, without waiting for a frame.
pub(crate) fn post_batches(core: &Core) {
    for (batch, location) in take_batches(core) {
        spawn::post(core, Priority::Input, location, |core| batch.fire(core));
    }
}
