//! Events that the loop dispatches: discrete ones in `Input` tasks, continuous ones in the frame.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;

use super::{Bubbles, DispatchResult, Event, EventTarget};
use crate::core::callbacks::{Isolated, IsolatedList};
use crate::core::{Core, Location, context};
use crate::event_loop::pacing::{self, Pacer, Visibility};
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::web::Web;
use crate::web::promise::Promise;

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
    pub fn post<E: 'static>(
        &self,
        event: E,
        bubbles: Bubbles,
    ) -> Promise<DispatchResult, Infallible> {
        let location = std::panic::Location::caller();
        let (outcome, resolver) = Promise::pending_at(location);
        let target = self.clone();
        context::with("EventTarget::post", |core| {
            post_batches(core);
            post(core, location, move |core| {
                resolver.resolve(Event::new(&target, event, None).fire(core, bubbles));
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
    events: IsolatedList<E>,
}

trait AnyBatch: Any {
    fn fire(self: Box<Self>, core: &Core);
}

impl<E: 'static> AnyBatch for Batch<E> {
    fn fire(mut self: Box<Self>, core: &Core) {
        if let Some(last) = self.events.values.pop() {
            Event::new(&self.target, last, Some(self.events)).fire(core, self.bubbles);
        }
    }
}

type Dispatch = Box<dyn FnOnce(&Core)>;

/// The events that wait for dispatch. Those in `posted` have tasks, and are older than the batches.
#[derive(Default)]
pub(crate) struct InputQueue {
    posted: RefCell<VecDeque<Isolated<Dispatch>>>,
    /// How many events have ever left `posted`.
    dispatched: Cell<u64>,
    batches: RefCell<Batches>,
}

#[derive(Default)]
struct Batches {
    list: Vec<Isolated<Box<dyn AnyBatch>>>,
    /// The index in `list` for each type of event and target's address.
    positions: HashMap<(TypeId, usize), usize>,
}

impl InputQueue {
    fn posted_so_far(&self) -> u64 {
        self.dispatched.get() + self.posted.borrow().len() as u64
    }

    /// Dispatches whatever is left of the first `count` events that were ever posted.
    fn dispatch_posted(&self, core: &Core, count: u64) {
        let pop = || self.posted.borrow_mut().pop_front();
        while self.dispatched.get() < count
            && let Some(dispatch) = pop()
        {
            self.dispatched.update(|dispatched| dispatched + 1);
            core.isolate(dispatch.location(), || dispatch.into_inner()(core));
        }
        // This frees the memory that a burst took.
        if self.posted.borrow().is_empty() {
            self.posted.take();
        }
    }
}

fn post(core: &Core, location: Location, dispatch: impl FnOnce(&Core) + 'static) {
    let waiting = &Web::of(core).input;
    let count = waiting.posted_so_far() + 1;
    spawn::post(core, Priority::Input, location, move |core| {
        Web::of(core).input.dispatch_posted(core, count);
    });
    waiting.posted.borrow_mut().push_back(Isolated::new(location, Box::new(dispatch)));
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
    let waiting = &Web::of(core).input;
    let mut batches = waiting.batches.borrow_mut();
    let Batches { list, positions } = &mut *batches;
    let position = *positions.entry((TypeId::of::<E>(), target.address())).or_insert_with(|| {
        let events = IsolatedList { location, values: Vec::<E>::new() };
        let batch = Batch { target: target.clone(), bubbles, events };
        list.push(Isolated::new(location, Box::new(batch)));
        list.len() - 1
    });
    let batch: &mut Batch<E> =
        (&mut **list[position] as &mut dyn Any).downcast_mut().expect("batches are filed by type");
    batch.bubbles = bubbles;
    batch.events.values.push(event);
    let size = batch.events.values.len();
    drop(batches);
    if size == LARGEST_BATCH || core.local::<Pacer>().visibility() == Visibility::Hidden {
        flush(core);
    } else {
        pacing::request_frame(core);
    }
}

pub(crate) fn has_batches(core: &Core) -> bool {
    !Web::of(core).input.batches.borrow().list.is_empty()
}

/// Dispatches the continuous events now, after any that were posted before them.
pub(super) fn fire_batches(core: &Core) {
    if has_batches(core) {
        let waiting = &Web::of(core).input;
        let batches = waiting.batches.take().list;
        waiting.dispatch_posted(core, waiting.posted_so_far());
        for batch in batches {
            core.isolate(batch.location(), || batch.into_inner().fire(core));
        }
    }
}

/// Dispatches the continuous events in a frame. If older events still wait in tasks, the batches
/// wait for the next frame.
pub(crate) fn fire_batches_in_frame(core: &Core) {
    if Web::of(core).input.posted.borrow().is_empty() {
        fire_batches(core);
    }
}

/// Posts the continuous events as tasks, so that they do not wait for a frame.
pub(crate) fn post_batches(core: &Core) {
    for batch in Web::of(core).input.batches.take().list {
        post(core, batch.location(), |core| batch.into_inner().fire(core));
    }
}
