//! Posting events from other threads.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Bubbles, Event, EventTarget, input};
use crate::core::callbacks::{Key, Registry};
use crate::core::errors::PostError;
use crate::core::{Core, Local, Location, context};
use crate::remote::{Remote, WhenFull, send};
use crate::sched::priority::Priority;

/// The targets that senders stand for. A target cannot leave its thread, but its key can.
#[derive(Default)]
struct Addressees(Registry<EventTarget>);

impl Local for Addressees {
    fn new(_: &Core) -> Self {
        Addressees::default()
    }
}

/// Shared by a sender's clones and its events in flight, so the key is good while any exists.
struct Address {
    remote: Arc<Remote>,
    key: Key,
}

impl Drop for Address {
    fn drop(&mut self) {
        let key = self.key;
        send::command(&self.remote, move |core| drop(core.local::<Addressees>().0.remove(key)));
    }
}

struct Letter<E> {
    address: Arc<Address>,
    event: E,
    bubbles: Bubbles,
    location: Location,
}

impl<E> Letter<E> {
    fn target(&self, core: &Core) -> EventTarget {
        let target =
            core.local::<Addressees>().0.peek(self.address.key, |target| (**target).clone());
        target.expect("an address keeps its target")
    }
}

impl EventTarget {
    /// A way to post events of type `E` to this target from any thread.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    pub fn sender<E: Send + 'static>(&self) -> EventSender<E> {
        let location = std::panic::Location::caller();
        context::with("EventTarget::sender", |core| {
            let key = core.local::<Addressees>().0.insert(location, self.clone());
            let address = Arc::new(Address { remote: core.remote().clone(), key });
            EventSender { address, event: PhantomData }
        })
    }
}

/// Posts events to one target from any thread. It does not keep the loop running.
pub struct EventSender<E> {
    address: Arc<Address>,
    event: PhantomData<fn(E)>,
}

impl<E: Send + 'static> EventSender<E> {
    /// As [`EventTarget::post`].
    ///
    /// # Errors
    ///
    /// Hands `event` back if the loop has been dropped, or its bounded inbox is full.
    #[track_caller]
    pub fn post(&self, event: E, bubbles: Bubbles) -> Result<(), PostError<E>> {
        self.send(event, bubbles, |letter, core| {
            input::fire_batches(core);
            Event::new(&letter.target(core), letter.event, None).fire(core, letter.bubbles);
        })
    }

    /// As [`EventTarget::post_continuous`].
    ///
    /// # Errors
    ///
    /// Hands `event` back if the loop has been dropped, or its bounded inbox is full.
    #[track_caller]
    pub fn post_continuous(&self, event: E, bubbles: Bubbles) -> Result<(), PostError<E>> {
        self.send(event, bubbles, |letter, core| {
            let target = letter.target(core);
            // This is an `Input` task already, and another would fall behind later events.
            let flush = input::fire_batches;
            input::coalesce(core, &target, letter.event, letter.bubbles, letter.location, flush);
        })
    }

    #[track_caller]
    fn send(
        &self,
        event: E,
        bubbles: Bubbles,
        open: fn(Letter<E>, &Core),
    ) -> Result<(), PostError<E>> {
        let location = std::panic::Location::caller();
        let letter = Letter { address: self.address.clone(), event, bubbles, location };
        let sent = send::post(
            &self.address.remote,
            Priority::Input,
            WhenFull::Refuse,
            location,
            letter,
            open,
        );
        sent.map_err(|error| error.map(|letter| letter.event))
    }
}

impl<E> Clone for EventSender<E> {
    fn clone(&self) -> Self {
        EventSender { address: self.address.clone(), event: PhantomData }
    }
}

impl<E> fmt::Debug for EventSender<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventSender").finish_non_exhaustive()
    }
}
