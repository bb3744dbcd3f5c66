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

/// Whether a listener prevented an event's default action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DispatchResult {
    /// Go ahead with whatever the event does by default.
    Proceed,
    /// A listener called [`Event::prevent_default`].
    DefaultPrevented,
}

/// Where an event is on its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "eventPhase")]
pub enum EventPhase {
    /// At an ancestor, on the way down.
    Capturing,
    /// At the target.
    AtTarget,
    /// At an ancestor, on the way up.
    Bubbling,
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
    /// The current index in `path`, and the direction of travel.
    step: Cell<(usize, Direction)>,
    stop: Cell<Stop>,
    outcome: Cell<DispatchResult>,
}

impl<E> Event<E> {
    /// The target that the event was sent to.
    pub fn target(&self) -> &EventTarget {
        &self.path[0]
    }

    /// The target whose listener is running.
    #[doc(alias = "currentTarget")]
    pub fn current_target(&self) -> &EventTarget {
        &self.path[self.step.get().0]
    }

    /// Where the event is on its path.
    pub fn phase(&self) -> EventPhase {
        match self.step.get() {
            (0, _) => EventPhase::AtTarget,
            (_, Direction::Down) => EventPhase::Capturing,
            (_, Direction::Up) => EventPhase::Bubbling,
        }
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

    /// Makes the outcome [`DispatchResult::DefaultPrevented`].
    #[doc(alias = "preventDefault")]
    pub fn prevent_default(&self) {
        self.outcome.set(DispatchResult::DefaultPrevented);
    }

    /// Whether a listener has prevented the default.
    #[doc(alias = "defaultPrevented")]
    pub fn is_default_prevented(&self) -> bool {
        self.outcome.get() == DispatchResult::DefaultPrevented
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
            step: Cell::new((0, Direction::Down)),
            stop: Cell::new(Stop::No),
            outcome: Cell::new(DispatchResult::Proceed),
        }
    }

    /// Dispatches the event with microtasks between listeners. No user code may be on the stack.
    pub(super) fn fire(self, core: &Core, bubbles: Bubbles) -> DispatchResult {
        // What a listener starts must not inherit the urgency of input.
        let scope = Scope::default();
        core.running().within(scope, || self.propagate(core, bubbles, Dispatcher::Loop))
    }

    fn propagate(self, core: &Core, bubbles: Bubbles, dispatcher: Dispatcher) -> DispatchResult {
        let climb = if bubbles == Bubbles::Yes { self.path.len() } else { 1 };
        let down = (0..self.path.len()).rev().map(|index| (index, Direction::Down));
        let up = (0..climb).map(|index| (index, Direction::Up));
        for step in down.chain(up).take_while(|_| self.stop.get() == Stop::No) {
            self.step.set(step);
            self.visit(core, dispatcher);
        }
        self.outcome.get()
    }

    fn visit(&self, core: &Core, dispatcher: Dispatcher) {
        let listeners = &self.current_target().0.listeners;
        for (key, listener) in listeners.iter().take_while(|_| self.stop.get() != Stop::Now) {
            if listener.event_type != TypeId::of::<E>() || listener.direction != self.step.get().1 {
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
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[doc(alias = "dispatchEvent")]
    pub fn dispatch<E: 'static>(&self, event: E, bubbles: Bubbles) -> DispatchResult {
        context::with("EventTarget::dispatch", |core| {
            Event::new(self, event, None).propagate(core, bubbles, Dispatcher::UserCode)
        })
    }

    /// Runs the listeners for `event` now, with microtasks after each, as the loop itself would.
    ///
    /// This is for a script host that is in a task already, with no script on the stack. Those
    /// microtasks may be anyone's, so hold no borrow or lock across the call.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn dispatch_as_host<E: 'static>(&self, event: E, bubbles: Bubbles) -> DispatchResult {
        context::with("EventTarget::dispatch_as_host", |core| {
            Event::new(self, event, None).fire(core, bubbles)
        })
    }

    /// Dispatches one of the runtime's own events, with no user code on the stack.
    pub(crate) fn fire<E: 'static>(&self, core: &Core, event: E) -> DispatchResult {
        Event::new(self, event, None).fire(core, Bubbles::No)
    }
}
