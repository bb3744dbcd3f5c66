//! A thread with a loop of its own, whose panic reaches the loop that started it.

use std::cell::OnceCell;
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use crate::core::context;
use crate::core::errors::{self, JoinError, LoopError, Panic, catch};
use crate::core::threads::send;
use crate::performance::Monitor;
use crate::{Builder, Handle, PanicPolicy};

pub struct LoopThread {
    handle: Handle,
    /// Closed once the thread has dropped its loop. The panic that ended it comes first, if any.
    ended: async_channel::Receiver<Panic>,
    thread: Option<JoinHandle<()>>,
}

// Nothing pins the receiver while it is in here.
impl Unpin for LoopThread {}

impl LoopThread {
    /// Starts a thread that builds a loop, calls `start` inside it, and runs it. Any panic ends it.
    /// What `start` returns is kept until the thread has ended and its panic has been sent.
    #[track_caller]
    pub fn spawn<Kept>(
        caller: &str,
        name: &str,
        builder: impl FnOnce() -> Builder + Send + 'static,
        start: impl FnOnce() -> Kept + Send + 'static,
    ) -> io::Result<LoopThread> {
        let location = Location::caller();
        let (parent, trace_file) =
            context::with(caller, |core| (core.remote().clone(), Monitor::trace_file(core)));
        let (built, handle) = mpsc::channel();
        let (ending, ended) = async_channel::bounded(1);
        let main = move || {
            let builder = trace_file.into_iter().fold(builder(), Builder::trace_file);
            let builder = builder.panic_policy(PanicPolicy::Propagate);
            // The first panic goes to the parent. There is nobody else to tell of the rest.
            let first_panic = Rc::new(OnceCell::new());
            let noted = first_panic.clone();
            let builder = builder.on_error(move |error| match error {
                LoopError::Panic(panic) if noted.set(panic.clone()).is_ok() => {}
                _ => errors::print(error),
            });
            let event_loop = match builder.build() {
                Ok(event_loop) => event_loop,
                Err(error) => return drop(built.send(Err(error))),
            };
            let _ = built.send(Ok(event_loop.handle()));
            let mut kept = None;
            let ran = catch(location, || {
                kept = Some(event_loop.enter(start));
                event_loop.run();
            });
            drop(event_loop);
            let panic = first_panic.get().cloned();
            if let Some(panic) = panic.or_else(|| Some(ran.err()?.panic().clone())) {
                let report = LoopError::Panic(panic.clone());
                send::command(&parent, |core| core.errors().report(report));
                let _ = ending.try_send(panic);
            }
            drop(kept);
        };
        if name.contains('\0') {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a thread's name holds a NUL"));
        }
        let thread = thread::Builder::new().name(name.to_owned()).spawn(main)?;
        let handle = handle.recv().map_err(io::Error::other)??;
        Ok(LoopThread { handle, ended, thread: Some(thread) })
    }

    /// Has the loop stop after its current task.
    pub fn stop(&self) {
        self.handle.quit();
    }

    pub fn ended(self) -> async_channel::Receiver<Panic> {
        self.ended
    }

    pub fn stop_and_join(&mut self) -> Result<(), JoinError> {
        self.stop();
        // The thread catches its own panics.
        let _ = self.thread.take().map(JoinHandle::join);
        self.ended.try_recv().map_or(Ok(()), |panic| Err(JoinError::Panicked(panic)))
    }
}
