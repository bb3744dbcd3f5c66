//! Adding and removing listeners.

use std::any::TypeId;
use std::cell::OnceCell;
use std::fmt;
use std::rc::{Rc, Weak};

use super::listener::{Leg, Listener};
use super::target::State;
use super::{Event, EventTarget};
use crate::abort::AbortSignal;
use crate::core::callbacks::Key;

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

/// Removes a listener. Dropping it does not.
#[derive(Clone)]
pub struct ListenerHandle(Option<(Weak<State>, Key)>);

impl ListenerHandle {
    /// Removes the listener, also from a dispatch that is under way. Harmless once it is gone.
    #[doc(alias = "removeEventListener")]
    pub fn cancel(&self) {
        if let Some((target, key)) = self.entry() {
            target.listeners.remove(key);
        }
    }

    /// Whether the listener is still there: not cancelled, aborted, or used up by `once`.
    pub fn is_active(&self) -> bool {
        self.entry().is_some_and(|(target, key)| target.listeners.contains(key))
    }

    fn entry(&self) -> Option<(Rc<State>, Key)> {
        let (target, key) = self.0.as_ref()?;
        Some((target.upgrade()?, *key))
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
            return ListenerHandle(None);
        }
        let listener = Rc::new(Listener {
            event_type: TypeId::of::<E>(),
            leg: options.leg,
            once: options.once,
            callback: Box::new(move |event| event.downcast_ref().into_iter().for_each(&f)),
            abort: OnceCell::new(),
        });
        let location = std::panic::Location::caller();
        let key = self.0.listeners.insert(location, listener.clone());
        let handle = ListenerHandle(Some((Rc::downgrade(&self.0), key)));
        if let Some(AbortSignal(token)) = options.signal {
            let handle = handle.clone();
            let remove = move |_: &_| handle.cancel();
            listener.abort.get_or_init(|| token.listen(location, remove));
        }
        handle
    }
}
