//! A thread with a loop of its own, whose errors reach the loop that started it.

use std::cell::OnceCell;
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::{Arc, Weak, mpsc};

use super::children::Child;
use crate::core::context;
use crate::core::errors::{JoinError, LoopError, Panic, catch};
use crate::performance::Monitor;
use crate::remote::send;
use crate::sys::threads::{self, Thread};
use crate::virtual_time::shared_clock::Membership;
use crate::{Builder, EventLoop, Handle, PanicPolicy};

pub struct LoopThread {
    child: Weak<Child>,
    handle: Handle,
    /// Closed once the thread has dropped its loop. The panic that ended it comes first, if any.
    ended: async_channel::Receiver<Panic>,
    thread: Option<Thread>,
}

// Nothing pins the receiver while it is in here.
impl Unpin for LoopThread {}

impl LoopThread {
    /// Starts a thread that builds a loop, calls `start` inside it, and runs it. Any panic ends it,
    /// unless `configure` changes the policy.
    /// What `start` returns is kept until the thread has ended and its panic has been sent.
    #[track_caller]
    pub fn spawn<Kept>(
        caller: &str,
        name: &str,
        membership: Option<Arc<Membership>>,
        configure: impl FnOnce(Builder) -> Builder + Send + 'static,
        start: impl FnOnce() -> Kept + Send + 'static,
    ) -> io::Result<LoopThread> {
        let location = Location::caller();
        let (parent, trace_file) =
            context::with(caller, |core| (core.remote().clone(), Monitor::trace_file(core)));
        let child = context::current(Child::of);
        let weak_child = Arc::downgrade(&child);
        let sender = parent.sender_token();
        let (built, handle) = mpsc::channel();
        let (ending, ended) = async_channel::bounded(1);
        let main = move || {
            let first_panic = Rc::new(OnceCell::new());
            let (noted, to) = (first_panic.clone(), parent.clone());
            let mut builder = EventLoop::builder().forward_errors(move |error| {
                if let LoopError::Panic(panic) = &error {
                    noted.get_or_init(|| panic.clone());
                }
                send::error(&to, error);
            });
            if let Some((path, limit)) = trace_file {
                builder = builder.trace_file(path).trace_file_limit(limit);
            }
            let builder = configure(builder.panic_policy(PanicPolicy::Propagate));
            let event_loop = match builder.share_clock(membership.clone()).build() {
                Ok(event_loop) => event_loop,
                Err(error) => return drop(built.send(Err(error))),
            };
            event_loop.enter(|| context::current(|core| child.set_loop(core)));
            let policy = event_loop.enter(|| context::current(|core| core.errors().policy()));
            let _ = built.send(Ok(event_loop.handle()));
            let mut kept = None;
            let ran = catch(location, || {
                kept = Some(event_loop.enter(start));
                event_loop.run();
            });
            drop(event_loop);
            let forwarded = first_panic.get().filter(|_| policy == PanicPolicy::Propagate);
            let escaped = || {
                let panic = ran.err()?.panic().clone();
                send::error(&parent, LoopError::Panic(panic.clone()));
                Some(panic)
            };
            if let Some(panic) = forwarded.cloned().or_else(escaped) {
                let _ = ending.try_send(panic);
            }
            // The parent's clock waits for the membership, so that goes after all that could wake the parent.
            drop((child, kept, ending, sender, membership));
        };
        if name.contains('\0') {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a thread's name holds a NUL"));
        }
        let thread = threads::spawn(name, main)?;
        let handle = handle.recv().map_err(io::Error::other)??;
        Ok(LoopThread { child: weak_child, handle, ended, thread: Some(thread) })
    }

    /// Makes the loop stop after its current task.
    pub fn stop(&self) {
        self.handle.quit();
    }

    pub async fn ended(&self) -> Result<(), JoinError> {
        self.ended.recv().await.map_or(Ok(()), |panic| Err(JoinError::Panicked(panic)))
    }

    pub fn stop_and_join(&mut self) -> Result<(), JoinError> {
        self.stop();
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
        self.ended.try_recv().map_or(Ok(()), |panic| Err(JoinError::Panicked(panic)))
    }
}

impl Drop for LoopThread {
    fn drop(&mut self) {
        if let Some(child) = self.child.upgrade() {
            child.detach();
        }
    }
}
