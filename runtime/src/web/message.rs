//! A pair of ports within one loop, which deliver one message a task.
//!
//! ```
//! use futures_lite::StreamExt;
//!
//! frameloop::block_on(async {
//!     let (mut client, server) = frameloop::message::channel::<u32>();
//!     let reply = server.sender();
//!     server.on_message(move |n| reply(n + 1).unwrap());
//!     client.post_message(41).unwrap();
//!     assert_eq!(client.next().await, Some(42));
//! });
//! ```
//!
//! For messages between threads, see [`worker`](crate::worker).

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker, ready};

use futures_core::Stream;

use crate::core::callbacks::{Isolated, TakeCell};
use crate::core::context::{self, WeakCore};
use crate::core::errors::PostError;
use crate::core::{Core, Location};
use crate::remote::send;
use crate::sched::checkpoint;
use crate::sched::coop::{self, OnePerTask};
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::util::prune::prune_if_full;
use crate::web::Web;
use crate::web::profile::{self, Profile};

/// Node turns from a port to other work after this many messages, or all that were waiting.
const NODE_LEAST_DRAINED: usize = 1000;

/// Two ports. What is posted to either arrives at the other, in order.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
#[doc(alias = "MessageChannel")]
pub fn channel<T: 'static>() -> (MessagePort<T>, MessagePort<T>) {
    let core = context::with("message::channel", WeakCore::of);
    let [first, second] = [(); 2].map(|()| Rc::new(Mailbox::new(core.clone())));
    let port = |incoming: &Rc<_>, outgoing: &Rc<_>| MessagePort {
        incoming: Rc::clone(incoming),
        outgoing: Rc::new(Outgoing(Rc::clone(outgoing))),
        pace: OnePerTask::default(),
    };
    (port(&first, &second), port(&second, &first))
}

type Handler<T> = (Location, Rc<TakeCell<dyn FnMut(T)>>);

/// The undelivered messages of one port.
struct Mailbox<T> {
    core: WeakCore,
    messages: RefCell<VecDeque<T>>,
    handler: RefCell<Option<Handler<T>>>,
    reader: Cell<Option<Waker>>,
    /// Whether nothing more can be posted. Messages that were sent before may remain.
    is_closed: Cell<bool>,
    /// In the Node profile, whether a task will deliver whatever is there.
    is_draining: Cell<bool>,
}

impl<T> Mailbox<T> {
    fn new(core: WeakCore) -> Self {
        Mailbox {
            core,
            messages: RefCell::default(),
            handler: RefCell::default(),
            reader: Cell::default(),
            is_closed: Cell::new(false),
            is_draining: Cell::new(false),
        }
    }

    /// Refuses further messages. Those that wait are still delivered.
    fn end(&self) {
        self.is_closed.set(true);
        self.wake_reader();
    }

    fn wake_reader(&self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn handler_location(&self) -> Option<Location> {
        self.handler.borrow().as_ref().map(|(location, _)| *location)
    }
}

trait Close {
    fn close(&self);
}

impl<T> Close for Mailbox<T> {
    fn close(&self) {
        self.is_closed.set(true);
        let (messages, handler) = (self.messages.take(), self.handler.take());
        let location = handler.as_ref().map_or(std::panic::Location::caller(), |(at, _)| at);
        for message in messages {
            drop(Isolated::new(location, message));
        }
        drop(Isolated::new(location, handler));
        self.wake_reader();
    }
}

/// The mailboxes that have handlers. Handlers may own each other's ports, so a shutdown must close
/// them.
#[derive(Default)]
pub(super) struct Started(RefCell<Vec<Weak<dyn Close>>>);

impl Started {
    fn add(&self, mailbox: Weak<dyn Close>) {
        let mut mailboxes = self.0.borrow_mut();
        prune_if_full(&mut mailboxes, |mailbox| mailbox.strong_count() == 0);
        mailboxes.push(mailbox);
    }

    pub fn release(&self, core: &Core) {
        for mailbox in self.0.take().iter().filter_map(Weak::upgrade) {
            core.isolate(std::panic::Location::caller(), move || mailbox.close());
        }
    }
}

impl<T: 'static> Mailbox<T> {
    /// Queues the task that gives the handler one message, or in the Node profile all of them.
    fn queue_delivery(self: &Rc<Self>, location: Location) {
        let mailbox = self.clone();
        self.core.update(|core| match profile::of(core) {
            Profile::Browser => spawn::post(core, Priority::default(), location, move |_| {
                mailbox.deliver_one();
            }),
            Profile::Node if self.is_draining.replace(true) => {}
            Profile::Node => {
                spawn::post(core, Priority::default(), location, move |core| {
                    mailbox.drain(core, location)
                });
            }
        });
    }

    fn deliver_one(&self) {
        let handler = self.handler.borrow().clone();
        let message = self.messages.borrow_mut().pop_front();
        if let Some(((_, handler), message)) = handler.zip(message) {
            handler.with(|handler| handler(message));
        }
    }

    /// Delivers messages as Node does, including those that arrive meanwhile.
    fn drain(self: &Rc<Self>, core: &Core, location: Location) {
        let mut allowance = self.messages.borrow().len().max(NODE_LEAST_DRAINED);
        let is_stopped = || core.wants_quit() || core.errors().has_fatal();
        while allowance > 0 && !self.messages.borrow().is_empty() {
            core.isolate(location, || self.deliver_one());
            checkpoint::perform(core);
            allowance = if is_stopped() { 0 } else { allowance - 1 };
        }
        self.is_draining.set(false);
        if !self.messages.borrow().is_empty() {
            self.queue_delivery(location);
        }
    }
}

/// One end of a [`channel`]. Messages wait until it gets a handler or is read as a `Stream`.
///
/// As a stream it gives one message a task, at the reader's priority, and ends once the other port
/// and its senders are gone. Reading is cancel safe. Dropping a port without a handler closes it.
pub struct MessagePort<T> {
    incoming: Rc<Mailbox<T>>,
    outgoing: Rc<Outgoing<T>>,
    pace: OnePerTask,
}

impl<T: 'static> MessagePort<T> {
    /// Sends `message` to the other port.
    ///
    /// # Errors
    ///
    /// Hands it back if that port is closed, or the loop has been dropped or is full.
    #[doc(alias = "postMessage")]
    pub fn post_message(&self, message: T) -> Result<(), PostError<T>> {
        self.outgoing.post(message)
    }

    /// A function that posts from this port, for handlers and other tasks.
    pub fn sender(&self) -> impl Fn(T) -> Result<(), PostError<T>> + Clone + use<T> {
        let outgoing = self.outgoing.clone();
        move |message| outgoing.post(message)
    }

    /// Calls `f` with each message, those that are waiting too, in a task of the default priority.
    ///
    /// It replaces any earlier handler. It stays when the port is dropped, for as long as anything
    /// can post to it: two handlers that reply to each other last until a port is closed.
    #[track_caller]
    #[doc(alias = "onmessage", alias = "start")]
    pub fn on_message(&self, f: impl FnMut(T) + 'static) {
        let mailbox = &self.incoming;
        let location = std::panic::Location::caller();
        let handler = (location, Rc::new(TakeCell::<dyn FnMut(T)>::new(Box::new(f))));
        let waiting = mailbox.messages.borrow().len();
        let Some(core) = mailbox.core.get().filter(|_| waiting > 0 || !mailbox.is_closed.get())
        else {
            return;
        };
        if mailbox.handler.replace(Some(handler)).is_none() {
            Web::of(&core).started_ports.add(Rc::<Mailbox<T>>::downgrade(mailbox));
            for _ in 0..waiting {
                mailbox.queue_delivery(location);
            }
        }
    }

    /// Ends the channel. This port gets no more messages; the other still gets those sent so far.
    pub fn close(&self) {
        self.outgoing.0.end();
        self.incoming.close();
    }
}

impl<T> Stream for MessagePort<T> {
    type Item = T;

    /// # Panics
    ///
    /// If the port has a handler.
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        assert!(
            self.incoming.handler_location().is_none(),
            "frameloop: a `MessagePort` with a handler was read as a stream; use one or the other"
        );
        if self.incoming.messages.borrow().is_empty() {
            if self.incoming.is_closed.get() {
                return coop::poll_ready(cx, || None);
            }
            self.incoming.reader.set(Some(cx.waker().clone()));
            return Poll::Pending;
        }
        ready!(self.pace.poll_turn(cx));
        Poll::Ready(self.incoming.messages.borrow_mut().pop_front())
    }
}

impl<T> Drop for MessagePort<T> {
    fn drop(&mut self) {
        if self.incoming.handler_location().is_none() {
            self.incoming.close();
        }
    }
}

impl<T> fmt::Debug for MessagePort<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessagePort")
            .field("waiting", &self.incoming.messages.borrow().len())
            .finish()
    }
}

/// The posting half of a port, which the port and its senders share.
struct Outgoing<T>(Rc<Mailbox<T>>);

impl<T: 'static> Outgoing<T> {
    fn post(&self, message: T) -> Result<(), PostError<T>> {
        let mailbox = &self.0;
        let Some(core) = mailbox.core.get().filter(|_| !mailbox.is_closed.get()) else {
            return Err(PostError::Closed(message));
        };
        let message = send::admission(&core, message)?;
        mailbox.messages.borrow_mut().push_back(message);
        match mailbox.handler_location() {
            Some(location) => mailbox.queue_delivery(location),
            None => mailbox.wake_reader(),
        }
        Ok(())
    }
}

impl<T> Drop for Outgoing<T> {
    fn drop(&mut self) {
        self.0.end();
    }
}
