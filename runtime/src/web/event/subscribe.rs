//! Adding and removing listeners.

use std::any::TypeId;
use std::cell::OnceCell;
use std::rc::Rc;

use super::listener::{Direction, Listener};
use super::target::State;
use super::{Event, EventTarget};
use crate::core::callbacks::{CallbackHandle, CallbackList, Key};
use crate::web::abort::AbortSignal;

/// How a listener is added. See [`EventTarget::add_listener_with`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ListenerOptions {
    direction: Direction,
    once: bool,
    signal: Option<AbortSignal>,
}

impl ListenerOptions {
    /// The options of a plain listener.
    pub fn new() -> ListenerOptions {
        ListenerOptions::default()
    }

    /// Calls the listener in the capture phase, instead of the bubble phase.
    pub fn capture(self) -> ListenerOptions {
        ListenerOptions { direction: Direction::Down, ..self }
    }

    /// Removes the listener just before its first call.
    pub fn once(self) -> ListenerOptions {
        ListenerOptions { once: true, ..self }
    }

    /// Removes the listener when `signal` aborts.
    pub fn signal(self, signal: &AbortSignal) -> ListenerOptions {
        ListenerOptions { signal: Some(signal.clone()), ..self }
    }
}

impl CallbackList for State {
    fn cancel(self: Rc<Self>, key: Key) {
        self.listeners.remove(key);
    }

    fn contains(&self, key: Key) -> bool {
        self.listeners.contains(key)
    }

    fn set_keep_alive(&self, key: Key, keep_alive: bool) {
        self.listeners.hold_current_loop(key, keep_alive, "a listener");
    }
}

impl EventTarget {
    /// Calls `f` for each event of type `E` that is sent to this target or bubbles up to it.
    ///
    /// It is `Fn` because a listener may dispatch an event that reaches itself. A panic in it is
    /// reported, and the event goes on to the next listener.
    #[track_caller]
    #[doc(alias = "addEventListener")]
    pub fn add_listener<E: 'static>(&self, f: impl Fn(&Event<E>) + 'static) -> CallbackHandle {
        self.add_listener_with(ListenerOptions::new(), f)
    }

    /// Like [`add_listener`](Self::add_listener), with options.
    #[track_caller]
    pub fn add_listener_with<E: 'static>(
        &self,
        options: ListenerOptions,
        f: impl Fn(&Event<E>) + 'static,
    ) -> CallbackHandle {
        if options.signal.as_ref().is_some_and(AbortSignal::is_aborted) {
            return CallbackHandle::NOTHING;
        }
        let listener = Rc::new(Listener {
            event_type: TypeId::of::<E>(),
            direction: options.direction,
            once: options.once,
            callback: Box::new(move |event| {
                if let Some(event) = event.downcast_ref() {
                    f(event);
                }
            }),
            abort: OnceCell::new(),
        });
        let location = std::panic::Location::caller();
        let key = self.0.listeners.insert(location, listener.clone());
        let handle = CallbackHandle::of_entry(&self.0, key);
        if let Some(AbortSignal(token)) = options.signal {
            let handle = handle.clone();
            let remove = move |_: &_| handle.cancel();
            listener.abort.get_or_init(|| token.listen(location, remove));
        }
        handle
    }
}
