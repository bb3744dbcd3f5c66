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
//! any of its tasks, which goes to [`Worker::join`]. Its panics and other errors go to the parent
//! loop's error hook. [`WorkerBuilder::configure`] can change both.
//!
//! Dropping the parent's loop waits for the file writes that a worker has accepted. If the worker is
//! detached and has blocking jobs, it is terminated, and those are waited for too.
//! The jobs of a worker's tokio runtime are waited for only if the worker is joined. The parent's `run`
//! does not wait for a detached worker.

mod port;

use std::sync::Arc;
use std::{fmt, io};

use parking_lot::Mutex;
pub use port::{Port, Sender};

use crate::blocking::pool::Class;
use crate::core::context;
use crate::task::NewFuture;
use crate::task::start::spawn_from;
use crate::thread::LoopThread;
use crate::virtual_time::shared_clock::Membership;
use crate::{Builder, JoinError, JoinHandle, Priority};

/// A running worker, whose main future gives a `T`. Dropping this detaches it.
pub struct Worker<T = ()> {
    thread: LoopThread,
    output: Output<T>,
}

/// The main future's handle, once that has been spawned.
type Output<T> = Arc<Mutex<Option<JoinHandle<T>>>>;

impl Worker {
    /// Starts building a worker whose thread has this name.
    pub fn builder(name: &str) -> WorkerBuilder {
        WorkerBuilder {
            name: name.to_owned(),
            priority: Priority::default(),
            capacity: None,
            configure: Box::new(|builder| builder),
        }
    }
}

impl<T: 'static> Worker<T> {
    /// Stops the worker after its current task, and drops the rest of its work. A task that never
    /// returns cannot be stopped.
    pub fn terminate(&self) {
        self.thread.stop();
    }

    /// Waits for the worker to end. Gives its panic if it had one, and otherwise its main future's
    /// output, or [`JoinError::Cancelled`] if it was terminated before there was one.
    ///
    /// Dropping the future detaches the worker.
    pub fn join(self) -> impl Future<Output = Result<T, JoinError>> + Unpin {
        Box::pin(async move {
            // The whole of `self` stays in the future, or the worker would count as detached.
            let worker = self;
            worker.thread.ended().await?;
            // The worker's loop is gone, so the result is there.
            let main = worker.output.lock().take();
            main.ok_or(JoinError::Cancelled)?.await
        })
    }
}

impl<T> fmt::Debug for Worker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}

/// The options of a [`Worker`].
#[must_use = "a builder does nothing until `spawn`"]
pub struct WorkerBuilder {
    name: String,
    priority: Priority,
    capacity: Option<usize>,
    configure: Box<dyn FnOnce(Builder) -> Builder + Send>,
}

impl fmt::Debug for WorkerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("WorkerBuilder");
        fields.field("name", &self.name).field("priority", &self.priority);
        fields.field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

impl WorkerBuilder {
    /// Runs the worker's main future at `priority`. At `Background` and `Idle` its whole thread is
    /// [lowered](crate::thread). A worker never inherits that from the one that starts it.
    pub fn priority(self, priority: Priority) -> WorkerBuilder {
        WorkerBuilder { priority, ..self }
    }

    /// Lets at most `messages` wait in each direction, for back-pressure. By default any number may.
    pub fn capacity(self, messages: usize) -> WorkerBuilder {
        WorkerBuilder { capacity: Some(messages), ..self }
    }

    /// Sets the options of the worker's loop. `configure` is called on the new thread.
    ///
    /// With [`PanicPolicy::Isolate`](crate::PanicPolicy::Isolate), a task's panic ends that task alone.
    /// A [hook](Builder::on_error) of the worker's own gets its errors in place of the parent's.
    pub fn configure(
        self,
        configure: impl FnOnce(Builder) -> Builder + Send + 'static,
    ) -> WorkerBuilder {
        WorkerBuilder { configure: Box::new(configure), ..self }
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
        let capacity = self.capacity.map(crate::event_loop::checked_capacity).transpose()?;
        let (ours, theirs) = port::pair(capacity.map(usize::from));
        let location = std::panic::Location::caller();
        let output = Output::default();
        let their_output = output.clone();
        let caller = "WorkerBuilder::spawn";
        let membership = context::with(caller, Membership::of);
        let thread =
            LoopThread::spawn(caller, &self.name, membership, self.configure, move || {
                Class::of(self.priority).adopt();
                // Kept to the end, so that a panic reaches the parent before its stream ends.
                let to_parent = theirs.sender();
                let main = NewFuture::new("Worker", main(theirs));
                let main = spawn_from(location, "Worker", self.priority, main);
                *their_output.lock() = Some(main);
                to_parent
            })?;
        Ok((Worker { thread, output }, ours))
    }
}
