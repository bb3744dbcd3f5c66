//! A socket or descriptor whose readiness a loop watches.

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mio::Token;
use parking_lot::Mutex;

use super::alarms;
use super::readiness::{Direction, Half, Sources};
use super::timers::TimerClass;
use crate::core::{Core, context};
use crate::remote;
use crate::sched::{coop, current};
use crate::sys::{Pollable, Resource, SHORT_READ_DRAINS};
use crate::task::{LoopId, waker};
use crate::virtual_time::follow_pause;
use crate::virtual_time::peers::{self, Activity, Ends};

/// How often an operation is tried if no event will say when it can succeed, as for a device that the
/// poller refuses.
pub const RETRY_INTERVAL: Duration = Duration::from_millis(10);

struct Binding {
    owner: LoopId,
    sources: Arc<Sources>,
    token: Token,
}

/// Tells virtual time what a source is connected to.
pub enum Connection<T> {
    Known(Ends),
    /// Asking takes system calls, so it is put off.
    Ask(fn(&T) -> Ends),
}

/// An I/O resource. It binds to the loop that first polls it, and may bind to another once that one
/// is gone.
pub struct Source<T: Resource> {
    /// This is `None` only after `into_inner` has taken it.
    resource: Option<Pollable<T>>,
    binding: Mutex<Option<Binding>>,
    /// These copy the binding's owner and token, so that the owning loop needs no lock. No other
    /// thread changes them while that loop exists.
    owner: AtomicU64,
    token: AtomicUsize,
    has_events: AtomicBool,
    connection: Connection<T>,
}

impl<T: Resource> Source<T> {
    /// `resource` must be non-blocking.
    pub fn new(resource: T) -> Self {
        Source::connected(resource, Connection::Known(Ends::PASSIVE))
    }

    pub fn connected(resource: T, connection: Connection<T>) -> Self {
        Source {
            resource: Some(Pollable::new(resource)),
            binding: Mutex::new(None),
            owner: u64::MAX.into(),
            token: 0.into(),
            has_events: true.into(),
            connection,
        }
    }

    pub fn get(&self) -> impl Deref<Target = T> {
        self.pollable().get()
    }

    #[cfg(unix)]
    pub fn get_ref(&self) -> &T {
        self.pollable().get()
    }

    pub fn into_inner(mut self) -> T {
        self.unbind(self.binding.lock().take());
        self.resource.take().expect("a source has its resource").into_inner()
    }

    /// Makes the next operation wait for an event. Otherwise a new source counts as ready.
    pub fn await_event(&self, direction: Direction) -> io::Result<()> {
        context::try_with(|core| {
            let core = core.ok_or_else(outside)?;
            core.reactor().sources().with(self.token(core)?, direction, Half::mark_drained);
            Ok(())
        })
    }

    /// Tries `operation` if the source may be ready for it, and waits if it would block.
    pub fn poll_io<R>(
        &self,
        cx: &Context<'_>,
        direction: Direction,
        operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_draining(cx, direction, operation, |_| false)
    }

    /// Reads up to `wanted` bytes from a TCP stream. A short read has drained the socket, so the
    /// next read waits without a system call.
    pub fn poll_stream_read(
        &self,
        cx: &Context<'_>,
        wanted: usize,
        read: impl FnMut(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let is_short = |&count: &usize| SHORT_READ_DRAINS && 0 < count && count < wanted;
        self.poll_draining(cx, Direction::Read, read, is_short)
    }

    fn poll_draining<R>(
        &self,
        cx: &Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&T) -> io::Result<R>,
        has_drained: impl Fn(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        context::try_with(|core| {
            let core = core.ok_or_else(outside)?;
            let token = self.token(core)?;
            // Only this thread records events, so none can slip in between these steps.
            let sources = core.reactor().sources();
            if sources.with(token, direction, |half| half.may_be_ready()) {
                ready!(coop::poll_proceed(core, cx));
                match retry_interrupted(|| operation(&self.get())) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        coop::refund(core);
                    }
                    result => {
                        if result.as_ref().is_ok_and(has_drained) {
                            sources.with(token, direction, Half::mark_drained);
                        }
                        let activity = match direction {
                            Direction::Read => Activity::Received,
                            Direction::Write => Activity::Sent,
                        };
                        self.note(core, token, activity);
                        return Poll::Ready(result);
                    }
                }
            }
            if !self.has_events.load(Relaxed) {
                return retry_later(cx);
            }
            self.note(core, token, Activity::Blocked);
            let (waker, priority) = (cx.waker().clone(), current::priority(core));
            let (stale, _spare) = sources.with(token, direction, |half| {
                (half.take_stale_waiters(core.now()), half.block(waker, priority))
            });
            for stale in stale {
                waker::wake_foreign(core, stale);
            }
            Poll::Pending
        })
    }

    #[inline]
    fn note(&self, core: &Core, token: Token, activity: Activity) {
        follow_pause(core);
        if core.clock().as_virtual().is_some() {
            peers::note(core, token, activity, &|| match self.connection {
                Connection::Known(ends) => ends,
                Connection::Ask(ask) => ask(&self.get()),
            });
        }
    }

    #[inline]
    fn token(&self, core: &Core) -> io::Result<Token> {
        match self.owner.load(Relaxed) == core.id().0 {
            true => Ok(Token(self.token.load(Relaxed))),
            false => self.bind(core),
        }
    }

    #[cold]
    fn bind(&self, core: &Core) -> io::Result<Token> {
        let mut binding = self.binding.lock();
        match &*binding {
            Some(bound) if remote::find(bound.owner).is_some() => {
                return Err(misuse("in a loop other than the one that first polled it"));
            }
            _ => self.unbind(binding.take()),
        }
        self.owner.store(u64::MAX, Relaxed);
        let sources = core.reactor().sources().clone();
        let token = sources.add()?;
        let registered = self.pollable().register(&sources.registry, token);
        self.has_events.store(registered.inspect_err(|_| sources.remove(token))?, Relaxed);
        *binding = Some(Binding { owner: core.id(), sources, token });
        self.owner.store(core.id().0, Relaxed);
        self.token.store(token.0, Relaxed);
        Ok(token)
    }

    /// Deregisters the source. Closing is not enough, since epoll reports events while any
    /// duplicate is open.
    fn unbind(&self, binding: Option<Binding>) {
        if let Some(Binding { sources, token, .. }) = binding {
            let _ = self.pollable().deregister(&sources.registry);
            sources.remove(token);
        }
    }

    fn pollable(&self) -> &Pollable<T> {
        self.resource.as_ref().expect("a source has its resource")
    }
}

impl<T: Resource> Drop for Source<T> {
    fn drop(&mut self) {
        let binding = self.binding.get_mut().take();
        self.unbind(binding);
    }
}

/// Wakes the task after [`RETRY_INTERVAL`].
pub fn retry_later<T>(cx: &Context<'_>) -> Poll<T> {
    context::current(|core| {
        let class = TimerClass::exact(current::priority(core));
        core.arm(core.clock().now() + RETRY_INTERVAL, class, alarms::waking(core, cx.waker()));
    });
    Poll::Pending
}

pub fn retry_interrupted<R>(mut operation: impl FnMut() -> io::Result<R>) -> io::Result<R> {
    loop {
        match operation() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

fn outside() -> io::Error {
    misuse("outside any loop; await it inside one")
}

fn misuse(how: &str) -> io::Error {
    io::Error::other(format!("a frameloop socket or descriptor was polled {how}"))
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use futures_lite::future::poll_once;

    use super::*;

    /// The operation always succeeds, like Windows's check for a connection during a handshake.
    #[test]
    fn a_source_that_awaits_an_event_is_not_tried_before_one() {
        crate::block_on(async {
            let source =
                Source::new(mio::net::UdpSocket::bind(([127, 0, 0, 1], 0).into()).unwrap());
            source.await_event(Direction::Write).unwrap();
            let mut check = poll_fn(|cx| source.poll_io(cx, Direction::Write, |_| Ok(())));
            assert!(poll_once(&mut check).await.is_none());
            check.await.unwrap();
        });
    }
}
