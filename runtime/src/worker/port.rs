//! The link between a worker and its parent.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_channel::Receiver;
use futures_core::Stream;

use crate::PostError;
use crate::sched::coop::{self, OnePerTask};
use crate::sync::{Semaphore, SemaphorePermit};

/// A permit for each message that may yet be sent. A bounded channel would allocate them all.
type Room = Option<Arc<Semaphore>>;

pub(super) fn pair<A, B>(capacity: Option<usize>) -> (Port<A, B>, Port<B, A>) {
    fn one_way<T>(capacity: Option<usize>) -> (Sender<T>, Incoming<T>) {
        let (sender, receiver) = async_channel::unbounded();
        let room = capacity.map(|messages| Arc::new(Semaphore::new(messages)));
        (
            Sender { messages: sender, room: room.clone() },
            Incoming { messages: Box::pin(receiver), room, pace: OnePerTask::default() },
        )
    }
    let ((to_second, from_first), (to_first, from_second)) = (one_way(capacity), one_way(capacity));
    let first = Port { outgoing: to_second, incoming: from_second };
    (first, Port { outgoing: to_first, incoming: from_first })
}

struct Incoming<T> {
    messages: Pin<Box<Receiver<T>>>,
    room: Room,
    pace: OnePerTask,
}

impl<T> Drop for Incoming<T> {
    fn drop(&mut self) {
        self.messages.close();
        // A sender that finds the link closed gives its permit back, so one frees them all.
        if let Some(room) = &self.room {
            room.add_permits(1);
        }
        // The channel would keep unread messages for as long as a sender lives, and one of them may
        // own the channel on which that sender awaits a reply.
        while self.messages.try_recv().is_ok() {}
    }
}

/// One end of the link between a worker and its parent. It sends `Out` and receives `In`.
///
/// As a `Stream` it gives one message a task, at the reader's priority, and reading is cancel safe.
/// The parent's stream ends when the worker does. The worker's ends when the parent's port and its
/// senders are dropped. Dropping a port drops the messages that it has not read.
pub struct Port<Out, In> {
    outgoing: Sender<Out>,
    incoming: Incoming<In>,
}

impl<Out, In> Port<Out, In> {
    /// As [`Sender::post_message`].
    ///
    /// # Errors
    ///
    /// Hands `message` back if the other port is gone, or a bounded link is full.
    #[doc(alias = "postMessage")]
    pub fn post_message(&self, message: Out) -> Result<(), PostError<Out>> {
        self.outgoing.post_message(message)
    }

    /// As [`Sender::send`].
    pub fn send(&self, message: Out) -> impl Future<Output = Result<(), PostError<Out>>> + Unpin {
        self.outgoing.send(message)
    }

    /// A cloneable way to send from this port, for other tasks and threads.
    pub fn sender(&self) -> Sender<Out> {
        self.outgoing.clone()
    }
}

impl<Out, In> Stream for Port<Out, In> {
    type Item = In;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<In>> {
        let incoming = &mut self.incoming;
        // Waiting on an empty port needs no turn of its own.
        if !incoming.messages.is_empty() {
            ready!(incoming.pace.poll_turn(cx));
        } else if incoming.messages.is_closed() {
            ready!(coop::poll_ready(cx, || ()));
        }
        let message = ready!(incoming.messages.as_mut().poll_next(cx));
        if let Some(room) = incoming.room.as_ref().filter(|_| message.is_some()) {
            room.add_permits(1);
        }
        Poll::Ready(message)
    }
}

impl<Out, In> fmt::Debug for Port<Out, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Port").field("waiting", &self.incoming.messages.len()).finish()
    }
}

/// The sending half of a [`Port`].
pub struct Sender<T> {
    messages: async_channel::Sender<T>,
    room: Room,
}

impl<T> Sender<T> {
    /// Sends `message` without waiting.
    ///
    /// # Errors
    ///
    /// Hands it back if the other port is gone, or a bounded link is full.
    pub fn post_message(&self, message: T) -> Result<(), PostError<T>> {
        match self.room.as_ref().map(|room| room.try_acquire()) {
            Some(None) if !self.messages.is_closed() => Err(PostError::Full(message)),
            permit => self.send_with(permit.flatten(), message),
        }
    }

    fn send_with(
        &self,
        permit: Option<SemaphorePermit<'_>>,
        message: T,
    ) -> Result<(), PostError<T>> {
        self.messages.try_send(message).map_err(|error| PostError::Closed(error.into_inner()))?;
        if let Some(permit) = permit {
            permit.forget();
        }
        Ok(())
    }

    /// Sends `message`, waiting while a bounded link is full. It is handed back if the other port
    /// is gone. Dropping the future before it is done drops the message unsent.
    pub fn send(&self, message: T) -> impl Future<Output = Result<(), PostError<T>>> + Unpin {
        let (mut room, mut message) =
            (self.room.as_ref().map(|room| room.acquire()), Movable(Some(message)));
        poll_fn(move |cx| {
            let permit = match &mut room {
                Some(room) => Some(ready!(Pin::new(room).poll(cx))),
                None => ready!(coop::poll_ready(cx, || None)),
            };
            Poll::Ready(self.send_with(permit, message.take()))
        })
    }
}

/// A message that waits to be sent. It is never pinned, so its future is `Unpin` whatever it is.
struct Movable<T>(Option<T>);

impl<T> Unpin for Movable<T> {}

impl<T> Movable<T> {
    fn take(&mut self) -> T {
        self.0.take().expect("frameloop: a send was polled after it returned")
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Sender { messages: self.messages.clone(), room: self.room.clone() }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}
