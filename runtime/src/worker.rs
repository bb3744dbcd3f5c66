//! A named thread with a loop of its own, and typed messages both ways.
//!
//! ```
//! use frameloop::PostError;
//! use frameloop::worker::{Port, Worker};
//! use futures_lite::StreamExt;
//!
//! async fn square(mut port: Port<u64, u32>) -> Result<(), PostError<u64>> {
//!     while let Some(n) = port.next().await {
//!         port.send(u64::from(n).pow(2)).await?;
//!     }
//!     Ok(())
//! }
//!
//! frameloop::block_on(async {
//!     let (worker, mut port) = Worker::builder("squares").spawn(square)?;
//!     port.post_message(12)?;
//!     assert_eq!(port.next().await, Some(144));
//!     drop(port);
//!     worker.join().await??;
//!     Ok::<(), Box<dyn std::error::Error>>(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A worker ends when nothing keeps its loop alive, when it is terminated, or at the first panic in
//! any of its tasks. That panic goes to [`Worker::join`] and to the parent loop's error hook.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use async_channel::{Receiver, TrySendError};
use futures_core::Stream;
use parking_lot::Mutex;

use crate::core::scheduling::coop::OnePerTask;
use crate::core::tasks::spawn;
use crate::task::spawn_from;
use crate::thread::LoopThread;
use crate::{EventLoop, JoinError, Panic, PostError, Priority};

/// A running worker, whose main future gives a `T`. Dropping this detaches it.
pub struct Worker<T = ()> {
    thread: LoopThread,
    output: Output<T>,
}

type Output<T> = Arc<Mutex<Option<T>>>;

impl Worker {
    /// Starts building a worker whose thread has this name.
    pub fn builder(name: &str) -> WorkerBuilder {
        WorkerBuilder { name: name.to_owned(), capacity: None }
    }
}

impl<T> Worker<T> {
    /// Stops the worker after its current task, and drops the rest of its work. A task that never
    /// returns cannot be stopped.
    pub fn terminate(&self) {
        self.thread.stop();
    }

    /// Waits for the worker to end. Gives its panic if it had one, and otherwise its main future's
    /// output, or [`JoinError::Cancelled`] if it was terminated before there was one.
    pub fn join(self) -> Join<T> {
        Join { ended: Box::pin(self.thread.ended()), output: self.output }
    }
}

impl<T> fmt::Debug for Worker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}

/// The future of [`Worker::join`]. Dropping it detaches the worker.
#[must_use = "futures do nothing unless awaited"]
pub struct Join<T = ()> {
    ended: Pin<Box<Receiver<Panic>>>,
    output: Output<T>,
}

impl<T> Future for Join<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(match ready!(self.ended.as_mut().poll_next(cx)) {
            Some(panic) => Err(JoinError::Panicked(panic)),
            None => self.output.lock().take().ok_or(JoinError::Cancelled),
        })
    }
}

impl<T> fmt::Debug for Join<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Join").finish_non_exhaustive()
    }
}

/// The options of a [`Worker`].
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until `spawn`"]
pub struct WorkerBuilder {
    name: String,
    capacity: Option<usize>,
}

impl WorkerBuilder {
    /// Lets at most `messages` wait in each direction, for back-pressure. By default any number may.
    pub fn capacity(self, messages: usize) -> WorkerBuilder {
        WorkerBuilder { capacity: Some(messages), ..self }
    }

    /// Starts the thread, which spawns the future that `main` makes from its port. That future need
    /// not be `Send`. Returns the worker and the parent's port.
    ///
    /// # Errors
    ///
    /// With `InvalidInput` for a capacity outside 1 to 2²⁴ or a name with a NUL in it. Also if the
    /// thread or its loop cannot be started.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[expect(clippy::type_complexity, reason = "an alias would hide the pair from readers")]
    pub fn spawn<ToWorker, ToParent, F>(
        self,
        main: impl FnOnce(Port<ToParent, ToWorker>) -> F + Send + 'static,
    ) -> io::Result<(Worker<F::Output>, Port<ToWorker, ToParent>)>
    where
        ToWorker: Send + 'static,
        ToParent: Send + 'static,
        F: Future<Output: Send> + 'static,
    {
        let capacity = self.capacity.map(crate::driver::checked_capacity).transpose()?;
        let (to_worker, from_parent) = channel(capacity.map(usize::from));
        let (to_parent, from_worker) = channel(capacity.map(usize::from));
        let location = std::panic::Location::caller();
        let output = Output::default();
        let their_output = output.clone();
        let thread =
            LoopThread::spawn("WorkerBuilder::spawn", &self.name, EventLoop::builder, move || {
                let main = main(Port::new(to_parent.clone(), from_parent));
                let main = async move {
                    let value = main.await;
                    *their_output.lock() = Some(value);
                };
                drop(spawn_from::<()>(
                    location,
                    "Worker",
                    Priority::default(),
                    spawn::body_of("Worker", main),
                ));
                // Kept to the end, so that the parent hears of a panic before its stream ends.
                to_parent
            })?;
        Ok((Worker { thread, output }, Port::new(to_worker, from_worker)))
    }
}

fn channel<T>(capacity: Option<usize>) -> (async_channel::Sender<T>, Receiver<T>) {
    capacity.map_or_else(async_channel::unbounded, async_channel::bounded)
}

/// One end of the link between a worker and its parent. It sends `Out` and receives `In`.
///
/// As a `Stream` it gives one message a task, at the reader's priority, and reading is cancel safe.
/// The parent's stream ends when the worker does. The worker's ends when the parent's port and its
/// senders are dropped.
pub struct Port<Out, In> {
    outgoing: Sender<Out>,
    incoming: Pin<Box<Receiver<In>>>,
    pace: OnePerTask,
}

impl<Out, In> Port<Out, In> {
    fn new(outgoing: async_channel::Sender<Out>, incoming: Receiver<In>) -> Self {
        Port {
            outgoing: Sender(outgoing),
            incoming: Box::pin(incoming),
            pace: OnePerTask::default(),
        }
    }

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
    pub fn send(&self, message: Out) -> Sending<'_, Out> {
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
        let Port { incoming, pace, .. } = &mut *self;
        // Waiting on an empty port needs no turn of its own.
        if !incoming.is_empty() {
            ready!(pace.poll_turn(cx));
        }
        incoming.as_mut().poll_next(cx)
    }
}

impl<Out, In> fmt::Debug for Port<Out, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Port").field("waiting", &self.incoming.len()).finish()
    }
}

/// The sending half of a [`Port`].
pub struct Sender<T>(async_channel::Sender<T>);

impl<T> Sender<T> {
    /// Sends `message` without waiting.
    ///
    /// # Errors
    ///
    /// Hands it back if the other port is gone, or a bounded link is full.
    pub fn post_message(&self, message: T) -> Result<(), PostError<T>> {
        self.0.try_send(message).map_err(|error| match error {
            TrySendError::Full(message) => PostError::Full(message),
            TrySendError::Closed(message) => PostError::Closed(message),
        })
    }

    /// Sends `message`, waiting while a bounded link is full. It is handed back if the other port
    /// is gone.
    pub fn send(&self, message: T) -> Sending<'_, T> {
        Sending(Box::pin(self.0.send(message)))
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Sender(self.0.clone())
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}

/// The future of [`Sender::send`]. Dropping it before it is done drops the message unsent.
#[must_use = "futures do nothing unless awaited"]
pub struct Sending<'a, T>(Pin<Box<async_channel::Send<'a, T>>>);

impl<T> Future for Sending<'_, T> {
    type Output = Result<(), PostError<T>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx).map_err(|error| PostError::Closed(error.into_inner()))
    }
}

impl<T> fmt::Debug for Sending<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sending").finish_non_exhaustive()
    }
}
