//! Noticing rejections that nothing handles.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::{self, Debug};
use std::ops::Deref;
use std::rc::Rc;

use crate::core::failure::LoopError;
use crate::core::locals::Local;
use crate::core::{Core, Location, Profile, context};
use crate::ground::priority::Priority;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handling {
    Unhandled,
    /// Still unhandled, and the app has been told.
    Reported,
    Handled,
}

/// A rejected promise of any type.
pub(super) trait Rejected {
    fn reason(&self) -> (&dyn Any, &dyn Debug);
    fn handling(&self) -> &Cell<Handling>;
    fn location(&self) -> Location;
}

/// A rejected promise. `Debug` prints its reason.
#[derive(Clone)]
pub struct Rejection(Rc<dyn Rejected>);

impl Rejection {
    /// The reason, if the promise's error type is `E`.
    pub fn reason<E: 'static>(&self) -> Option<&E> {
        self.0.reason().0.downcast_ref()
    }

    /// Where the promise was made.
    pub fn location(&self) -> &'static std::panic::Location<'static> {
        self.0.location()
    }

    /// Tells the error hook.
    pub(crate) fn report(&self, core: &Core) {
        let (reason, location) = (format!("{self:?}"), self.location());
        core.report(LoopError::UnhandledRejection { reason, location });
    }

    fn is_unhandled(&self) -> bool {
        self.0.handling().get() == Handling::Unhandled
    }
}

impl Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.reason().1.fmt(f)
    }
}

/// The event for a rejection that nothing has handled, dispatched at
/// [`event::global`](crate::event::global). Preventing its default keeps it from the error hook.
#[derive(Debug)]
#[doc(alias = "unhandledrejection")]
pub struct UnhandledRejection(pub(crate) Rejection);

/// The event for a rejection that was handled after it had been reported, dispatched at
/// [`event::global`](crate::event::global).
#[derive(Debug)]
#[doc(alias = "rejectionhandled")]
pub struct RejectionHandled(pub(crate) Rejection);

impl Deref for UnhandledRejection {
    type Target = Rejection;

    fn deref(&self) -> &Rejection {
        &self.0
    }
}

impl Deref for RejectionHandled {
    type Target = Rejection;

    fn deref(&self) -> &Rejection {
        &self.0
    }
}

pub(crate) enum News {
    Unhandled(Rejection),
    Handled(Rejection),
}

pub(crate) struct Tracker {
    /// Rejected with no handler since the last checkpoint.
    suspects: RefCell<Vec<Rejection>>,
    /// Waiting for the tasks that report them, one list a task.
    accused: RefCell<VecDeque<Vec<Rejection>>>,
    /// Set by the driver, since events are built on promises and not the other way round.
    pub announce: Cell<fn(&Core, News)>,
}

impl Local for Tracker {
    fn new(_: &Core) -> Self {
        Tracker {
            suspects: RefCell::default(),
            accused: RefCell::default(),
            announce: Cell::new(|_, _| {}),
        }
    }

    /// No task will come to report these, and they must not go unmentioned.
    fn release(&self, core: &Core) {
        for rejection in self.accused.take().into_iter().flatten().filter(Rejection::is_unhandled) {
            core.isolate(rejection.location(), move || rejection.report(core));
        }
    }
}

pub(super) fn track(promise: Rc<dyn Rejected>) {
    context::try_with(|core| {
        let Some(core) = core else { return };
        let tracker = core.local::<Tracker>();
        if tracker.suspects.borrow().is_empty() {
            core.microtasks.when_drained(review_suspects);
        }
        tracker.suspects.borrow_mut().push(Rejection(promise));
    });
}

fn review_suspects(core: &Core) {
    let tracker = core.local::<Tracker>();
    let (mut suspects, announce) = (tracker.suspects.take(), tracker.announce.get());
    let here = std::panic::Location::caller();
    core.isolate(here, || suspects.retain(Rejection::is_unhandled));
    let Some(location) = suspects.first().map(Rejection::location) else { return };
    tracker.accused.borrow_mut().push_back(suspects);
    let report = move |core: &Core| {
        let suspects = tracker.accused.borrow_mut().pop_front().unwrap_or_default();
        // Lazily, since a listener for one may handle the next.
        for suspect in suspects.into_iter().filter(Rejection::is_unhandled) {
            announce(core, News::Unhandled(suspect.clone()));
            if suspect.is_unhandled() {
                suspect.0.handling().set(Handling::Reported);
            }
        }
    };
    match core.profile {
        Profile::Browser => core.post(Priority::default(), location, report),
        Profile::Node => drop(core.isolate(location, || report(core))),
    }
}

pub(super) fn handled_late(promise: Rc<dyn Rejected>) {
    context::try_with(|core| {
        let Some(core) = core else { return };
        let announce = core.local::<Tracker>().announce.get();
        core.post(Priority::default(), promise.location(), move |core| {
            announce(core, News::Handled(Rejection(promise)));
        });
    });
}
