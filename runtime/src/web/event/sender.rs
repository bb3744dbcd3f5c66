//! Posting events from other threads.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Bubbles, Event, EventTarget, input};
use crate::core::callbacks::Key;
use crate::core::errors::PostError;
use crate::core::{Core, Location, context};
use crate::remote::{Remote, SenderToken, WhenFull, send};
use crate::sched::priority::Priority;
use crate::web::Web;

/// Identifies a target from any thread. A sender's clones and its events in flight share this, so
/// the key stays valid while any of them exists.
struct Address {
    remote: Arc<Remote>,
    _sender: SenderToken,
    key: Key,
}

impl Drop for Address {
    fn drop(&mut self) {
        let key = self.key;
        send::command(&self.remote, move |core| drop(Web::of(core).sender_targets.remove(key)));
    }
}

struct RemoteEvent<E> {
    address: Arc<Address>,
    event: E,
    bubbles: Bubbles,
    location: Location,
}

impl<E> RemoteEvent<E> {
    fn target(&self, core: &Core) -> EventTarget {
        let target =
            Web::of(core).sender_targets.peek(self.address.key, |target| (**target).clone());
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
            let key = Web::of(core).sender_targets.insert(location, self.clone());
            let (remote, _sender) = (core.remote().clone(), core.remote().sender_token());
            let address = Arc::new(Address { remote, _sender, key });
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
        self.send(event, bubbles, |posted, core| {
            input::fire_batches(core);
            Event::new(&posted.target(core), posted.event, None).fire(core, posted.bubbles);
        })
    }

    /// As [`EventTarget::post_continuous`].
    ///
    /// # Errors
    ///
    /// Hands `event` back if the loop has been dropped, or its bounded inbox is full.
    #[track_caller]
    pub fn post_continuous(&self, event: E, bubbles: Bubbles) -> Result<(), PostError<E>> {
        self.send(event, bubbles, |posted, core| {
            let target = posted.target(core);
            // This code runs in an `Input` task already. A further task would fall behind later
            // events.
            let flush = input::fire_batches;
            input::coalesce(core, &target, posted.event, posted.bubbles, posted.location, flush);
        })
    }

    #[track_caller]
    fn send(
        &self,
        event: E,
        bubbles: Bubbles,
        deliver: fn(RemoteEvent<E>, &Core),
    ) -> Result<(), PostError<E>> {
        let (remote, location) = (&self.address.remote, std::panic::Location::caller());
        let posted = RemoteEvent { address: self.address.clone(), event, bubbles, location };
        let sent = send::post(remote, Priority::Input, WhenFull::Refuse, location, posted, deliver);
        sent.map_err(|error| error.map(|posted| posted.event))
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
