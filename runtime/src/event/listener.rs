//! Adding and removing listeners.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::fmt;
use std::rc::{Rc, Weak};

use super::target::State;
use super::{Event, EventTarget};
use crate::abort::AbortSignal;
use crate::core::Location;
use crate::core::abort::AbortListener;

/// The two legs of an event's path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Leg {
    Down,
    #[default]
    Up,
}

/// How a listener is added. See [`EventTarget::add_listener_with`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ListenerOptions {
    leg: Leg,
    once: bool,
    signal: Option<AbortSignal>,
}

impl ListenerOptions {
    /// The options of a plain listener.
    pub fn new() -> ListenerOptions {
        ListenerOptions::default()
    }

    /// Hear events on their way down to the target, not on their way up.
    pub fn capture(self) -> ListenerOptions {
        ListenerOptions { leg: Leg::Down, ..self }
    }

    /// Remove the listener just before its first call.
    pub fn once(self) -> ListenerOptions {
        ListenerOptions { once: true, ..self }
    }

    /// Remove the listener when `signal` aborts.
    pub fn signal(self, signal: &AbortSignal) -> ListenerOptions {
        ListenerOptions { signal: Some(signal.clone()), ..self }
    }
}

type Callback = Box<dyn Fn(&dyn Any)>;

pub(super) struct Listener {
    pub event_type: TypeId,
    pub leg: Leg,
    pub once: bool,
    pub location: Location,
    pub callback: Callback,
    /// A dispatch that is under way has its own copy of the list, and goes by this.
    pub is_removed: Cell<bool>,
    target: Weak<State>,
    abort: Cell<Option<AbortListener>>,
}

impl Listener {
    pub fn remove(self: &Rc<Self>) {
        self.is_removed.set(true);
        self.abort.take();
        if let Some(target) = self.target.upgrade() {
            target.listeners.borrow_mut().retain(|other| !Rc::ptr_eq(other, self));
        }
    }
}

/// Removes a listener. Dropping it does not.
#[derive(Clone)]
pub struct ListenerHandle(Weak<Listener>);

impl ListenerHandle {
    /// Removes the listener, also from a dispatch that is under way. Harmless once it is gone.
    #[doc(alias = "removeEventListener")]
    pub fn cancel(&self) {
        if let Some(listener) = self.0.upgrade() {
            listener.remove();
        }
    }

    /// Whether the listener is still there: not cancelled, aborted, or used up by `once`.
    pub fn is_active(&self) -> bool {
        self.0.upgrade().is_some_and(|listener| !listener.is_removed.get())
    }
}

impl fmt::Debug for ListenerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerHandle").field("active", &self.is_active()).finish()
    }
}

impl EventTarget {
    /// Calls `f` for each event of type `E` that is sent to this target or bubbles up to it.
    ///
    /// It is `Fn` because a listener may dispatch an event that reaches itself. A panic in it is
    /// reported, and the event goes on to the next listener.
    #[track_caller]
    #[doc(alias = "addEventListener")]
    pub fn add_listener<E: 'static>(&self, f: impl Fn(&Event<E>) + 'static) -> ListenerHandle {
        self.add_listener_with(ListenerOptions::new(), f)
    }

    /// Like [`add_listener`](Self::add_listener), with options.
    #[track_caller]
    pub fn add_listener_with<E: 'static>(
        &self,
        options: ListenerOptions,
        f: impl Fn(&Event<E>) + 'static,
    ) -> ListenerHandle {
        if options.signal.as_ref().is_some_and(AbortSignal::is_aborted) {
            return ListenerHandle(Weak::new());
        }
        let listener = Rc::new(Listener {
            event_type: TypeId::of::<E>(),
            leg: options.leg,
            once: options.once,
            location: std::panic::Location::caller(),
            callback: Box::new(move |event| event.downcast_ref().into_iter().for_each(&f)),
            is_removed: Cell::new(false),
            target: Rc::downgrade(&self.0),
            abort: Cell::new(None),
        });
        let handle = ListenerHandle(Rc::downgrade(&listener));
        if let Some(AbortSignal(token)) = options.signal {
            let handle = handle.clone();
            let remove = move |_: &_| handle.cancel();
            listener.abort.set(Some(token.listen(listener.location, remove)));
        }
        self.0.listeners.borrow_mut().push(listener);
        handle
    }
}
