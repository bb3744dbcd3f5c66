//! Noticing rejections that nothing handles.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::{self, Debug};
use std::ops::Deref;
use std::rc::Rc;

use crate::core::context::{self, WeakCore};
use crate::core::errors::LoopError;
use crate::core::{Core, Location};
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::web::Web;
use crate::web::event::{DispatchResult, global};
use crate::web::profile::{self, Profile};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handling {
    Unhandled,
    /// The rejection is still unhandled, and has been reported.
    Reported,
    Handled,
}

/// A rejected promise of any type.
pub(super) trait Rejected {
    fn reason(&self) -> (&dyn Any, &dyn Debug);
    fn handling(&self) -> &Cell<Handling>;
    fn location(&self) -> Location;
    fn owner(&self) -> Option<&WeakCore>;
}

/// The event for a rejection that nothing has handled, dispatched at
/// [`event::global`](crate::event::global). Preventing its default keeps it from the error hook.
/// `Debug` prints its reason.
#[derive(Clone)]
#[doc(alias = "unhandledrejection")]
pub struct UnhandledRejection(Rc<dyn Rejected>);

impl UnhandledRejection {
    /// The reason, if the promise's error type is `E`.
    pub fn reason<E: 'static>(&self) -> Option<&E> {
        self.0.reason().0.downcast_ref()
    }

    /// Where the promise was made.
    pub fn location(&self) -> &'static std::panic::Location<'static> {
        self.0.location()
    }

    /// Reports the rejection to the error hook.
    fn report(&self, core: &Core) {
        let (reason, location) = (format!("{self:?}"), self.location());
        core.errors().report(LoopError::UnhandledRejection { reason, location });
    }

    fn is_unhandled(&self) -> bool {
        self.0.handling().get() == Handling::Unhandled
    }
}

impl Debug for UnhandledRejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.reason().1.fmt(f)
    }
}

/// The event for a rejection that was handled after it had been reported, dispatched at
/// [`event::global`](crate::event::global). It dereferences to the event that reported it.
#[derive(Debug)]
#[doc(alias = "rejectionhandled")]
pub struct RejectionHandled(UnhandledRejection);

impl Deref for RejectionHandled {
    type Target = UnhandledRejection;

    fn deref(&self) -> &UnhandledRejection {
        &self.0
    }
}

#[derive(Default)]
pub(crate) struct Tracker {
    /// The promises that were rejected with no handler since the last checkpoint.
    unreviewed: RefCell<Vec<UnhandledRejection>>,
    /// The rejections that wait to be reported, in one list for each queued task.
    unreported: RefCell<VecDeque<Vec<UnhandledRejection>>>,
    /// In the Node profile, the rejections that were handled late since the last checkpoint.
    handled: RefCell<Vec<UnhandledRejection>>,
}

impl Tracker {
    /// Reports the remaining rejections at shutdown, since no task will run to do so.
    pub fn release(&self, core: &Core) {
        for rejection in self.unreported.take().into_iter().flatten().chain(self.unreviewed.take())
        {
            core.isolate(rejection.location(), move || {
                if rejection.is_unhandled() {
                    rejection.report(core);
                }
            });
        }
    }
}

pub(super) fn track(promise: Rc<dyn Rejected>) {
    in_its_loop(UnhandledRejection(promise), |core, rejection| {
        let tracker = &Web::of(core).rejections;
        if tracker.unreviewed.borrow().is_empty() {
            core.microtasks().when_drained(|| context::current(review));
        }
        tracker.unreviewed.borrow_mut().push(rejection);
    });
}

pub(super) fn handled_late(promise: Rc<dyn Rejected>) {
    in_its_loop(UnhandledRejection(promise), |core, rejection| {
        let tracker = &Web::of(core).rejections;
        if profile::of(core) == Profile::Node {
            core.microtasks().when_drained(|| context::current(review));
            return tracker.handled.borrow_mut().push(rejection);
        }
        later(core, rejection.location(), move |core| announce_handled(core, rejection));
    });
}

/// Calls `f` in the current loop, or between turns in the one that made the promise.
fn in_its_loop(rejection: UnhandledRejection, f: impl FnOnce(&Core, UnhandledRejection)) {
    context::try_with(|core| match (core, rejection.0.owner().cloned()) {
        (Some(core), _) => f(core, rejection),
        (None, Some(owner)) => drop(owner.update(|core| f(core, rejection))),
        (None, None) => {}
    });
}

fn review(core: &Core) {
    let tracker = &Web::of(core).rejections;
    let mut unhandled = Vec::new();
    for rejection in tracker.handled.take() {
        core.isolate(rejection.location(), || announce_handled(core, rejection));
    }
    for rejection in tracker.unreviewed.take() {
        // Dropping a handled rejection may run the destructor of its reason.
        core.isolate(rejection.location(), || {
            unhandled.extend(Some(rejection).filter(UnhandledRejection::is_unhandled))
        });
    }
    let Some(location) = unhandled.first().map(UnhandledRejection::location) else { return };
    tracker.unreported.borrow_mut().push_back(unhandled);
    let report = move |core: &Core| {
        let tracker = &Web::of(core).rejections;
        let rejections = tracker.unreported.borrow_mut().pop_front().unwrap_or_default();
        for rejection in rejections {
            core.isolate(rejection.location(), move || {
                // An earlier listener may have handled this rejection. Node reports it anyway, and
                // counts a handler that a listener adds as late.
                let is_node = profile::of(core) == Profile::Node;
                if is_node && rejection.is_unhandled() {
                    rejection.0.handling().set(Handling::Reported);
                }
                if is_node || rejection.is_unhandled() {
                    announce_unhandled(core, &rejection);
                }
                if rejection.is_unhandled() {
                    rejection.0.handling().set(Handling::Reported);
                }
            });
        }
    };
    match profile::of(core) {
        Profile::Browser => later(core, location, report),
        Profile::Node => report(core),
    }
}

fn announce_unhandled(core: &Core, rejection: &UnhandledRejection) {
    if global::target(core).fire(core, rejection.clone()) == DispatchResult::Proceed {
        rejection.report(core);
    }
}

fn announce_handled(core: &Core, rejection: UnhandledRejection) {
    global::target(core).fire(core, RejectionHandled(rejection));
}

/// Calls `f` in a task, or now if the loop has no room for one.
fn later(core: &Core, location: Location, f: impl FnOnce(&Core) + 'static) {
    if core.tasks().is_full() {
        f(core)
    } else {
        spawn::post(core, Priority::default(), location, f)
    }
}
