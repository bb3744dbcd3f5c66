//! Event dispatch: the capture phase down to the target, and the bubble phase back up.

use std::any::TypeId;
use std::cell::Cell;
use std::fmt;
use std::ops::Deref;

use super::EventTarget;
use super::listener::Direction;
use crate::core::callbacks::IsolatedList;
use crate::core::{Core, context};
use crate::event_loop::pacing;
use crate::sched::Scope;

/// Whether an event goes on from its target to the target's ancestors.
///
/// The ancestors' capture listeners are called either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bubbles {
    /// It ends at its target.
    No,
    /// It goes up to the root.
    Yes,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    No,
    AfterThisTarget,
    Now,
}

/// Who dispatches an event decides whether microtasks run between its listeners.
#[derive(Clone, Copy)]
enum Dispatcher {
    Loop,
    UserCode,
}

/// An event that is being dispatched. It dereferences to its payload, `E`.
pub struct Event<E> {
    payload: E,
    coalesced: Option<IsolatedList<E>>,
    /// The target, and then its ancestors.
    path: Vec<EventTarget>,
    /// The current index in `path`.
    position: Cell<usize>,
    stop: Cell<Stop>,
    is_default_prevented: Cell<bool>,
}

impl<E> Event<E> {
    /// The target that the event was sent to.
    pub fn target(&self) -> &EventTarget {
        &self.path[0]
    }

    /// The target whose listener is running.
    #[doc(alias = "currentTarget")]
    pub fn current_target(&self) -> &EventTarget {
        &self.path[self.position.get()]
    }

    /// For [continuous input](EventTarget::post_continuous), the earlier events that were merged
    /// into this one, oldest first.
    #[doc(alias = "getCoalescedEvents")]
    pub fn coalesced(&self) -> &[E] {
        self.coalesced.as_ref().map_or(&[], |list| &list.values)
    }

    /// Ends the dispatch once the current target's listeners have run.
    #[doc(alias = "stopPropagation")]
    pub fn stop_propagation(&self) {
        self.stop.set(self.stop.get().max(Stop::AfterThisTarget));
    }

    /// Ends the dispatch once this listener returns.
    #[doc(alias = "stopImmediatePropagation")]
    pub fn stop_immediate_propagation(&self) {
        self.stop.set(Stop::Now);
    }

    /// Tells whoever sent the event not to take its default action.
    #[doc(alias = "preventDefault")]
    pub fn prevent_default(&self) {
        self.is_default_prevented.set(true);
    }

    /// Whether a listener has prevented the default.
    #[doc(alias = "defaultPrevented")]
    pub fn is_default_prevented(&self) -> bool {
        self.is_default_prevented.get()
    }
}

impl<E: 'static> Event<E> {
    pub(super) fn new(
        target: &EventTarget,
        payload: E,
        coalesced: Option<IsolatedList<E>>,
    ) -> Self {
        Event {
            payload,
            coalesced,
            path: target.path().collect(),
            position: Cell::new(0),
            stop: Cell::new(Stop::No),
            is_default_prevented: Cell::new(false),
        }
    }

    /// Dispatches the event with microtasks between listeners. No user code may be on the stack.
    pub(super) fn fire(self, core: &Core, bubbles: Bubbles) -> bool {
        // What a listener starts must not inherit the urgency of input.
        let scope = Scope::default();
        core.running().within(scope, || self.propagate(core, bubbles, Dispatcher::Loop))
    }

    fn propagate(self, core: &Core, bubbles: Bubbles, dispatcher: Dispatcher) -> bool {
        let climb = if bubbles == Bubbles::Yes { self.path.len() } else { 1 };
        let down = (0..self.path.len()).rev().map(|index| (index, Direction::Down));
        let up = (0..climb).map(|index| (index, Direction::Up));
        for (position, direction) in down.chain(up).take_while(|_| self.stop.get() == Stop::No) {
            self.position.set(position);
            self.visit(core, direction, dispatcher);
        }
        !self.is_default_prevented()
    }

    fn visit(&self, core: &Core, direction: Direction, dispatcher: Dispatcher) {
        let listeners = &self.current_target().0.listeners;
        for (key, listener) in listeners.iter().take_while(|_| self.stop.get() != Stop::Now) {
            if listener.event_type != TypeId::of::<E>() || listener.direction != direction {
                continue;
            }
            if listener.once {
                listeners.remove(key);
            }
            let location = listener.location();
            let call = move || (listener.callback)(self);
            match dispatcher {
                Dispatcher::Loop => pacing::call(core, location, call),
                Dispatcher::UserCode => drop(core.isolate(location, call)),
            }
        }
    }
}

impl<E> Deref for Event<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.payload
    }
}

impl<E: fmt::Debug> fmt::Debug for Event<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Event").field(&self.payload).finish()
    }
}

impl EventTarget {
    /// Runs the listeners for `event` now. Their microtasks wait until your code returns.
    ///
    /// As on the web, it returns whether the default action may go ahead: no listener has prevented it.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[doc(alias = "dispatchEvent")]
    pub fn dispatch<E: 'static>(&self, event: E, bubbles: Bubbles) -> bool {
        context::with("EventTarget::dispatch", |core| {
            Event::new(self, event, None).propagate(core, bubbles, Dispatcher::UserCode)
        })
    }

    /// Like [`dispatch`](Self::dispatch), with microtasks after each listener, as the loop itself has.
    ///
    /// This is for a script host that is in a task already, with no script on the stack. Those
    /// microtasks may be anyone's, so hold no borrow or lock across the call.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn dispatch_as_host<E: 'static>(&self, event: E, bubbles: Bubbles) -> bool {
        context::with("EventTarget::dispatch_as_host", |core| {
            Event::new(self, event, None).fire(core, bubbles)
        })
    }

    /// Dispatches one of the runtime's own events, with no user code on the stack. Returns whether
    /// its default action may go ahead.
    pub(crate) fn fire<E: 'static>(&self, core: &Core, event: E) -> bool {
        Event::new(self, event, None).fire(core, Bubbles::No)
    }
}
