//! Giving a loop a task or a command, from any thread.

use std::any::Any;
use std::cell::Cell;
use std::task::{Context, Poll};

use super::inbox::{Post, RemoteTask, WhenFull};
use super::notifier::Reason;
use super::registry;
use super::shared::Remote;
use crate::core::errors::{self, LoopError, PostError};
use crate::core::probe::{Arrival, Poster};
use crate::core::{Core, Location, Presence, context};
use crate::sched::priority::Priority;
use crate::task::body::Runnable;
use crate::task::{LoopId, spawn};

/// Makes the loop call `f` between tasks. If the loop is gone, this drops `f` and returns false.
pub fn command(remote: &Remote, f: impl FnOnce(&Core) + Send + 'static) -> bool {
    remote.command(Box::new(|| context::current(f)))
}

/// Passes `error` to the loop's hook, or prints it if the loop is gone.
pub fn error(remote: &Remote, error: LoopError) {
    let text = error.to_string();
    if !command(remote, |core| core.errors().report(error)) {
        errors::print(&text);
    }
}

/// Calls `f` now if this code runs in the loop `owner`, and otherwise sends it there as a command.
pub fn now_or_soon(owner: LoopId, f: impl FnOnce(&Core) + Send + 'static) {
    context::try_with(|core| match core {
        Some(core) if core.id() == owner => f(core),
        _ => {
            if let Some(remote) = registry::find(owner) {
                command(&remote, f);
            }
        }
    });
}

/// Queues a task that calls `run` with `work`.
pub fn post<T: Send + 'static>(
    remote: &Remote,
    priority: Priority,
    when_full: WhenFull,
    location: Location,
    work: T,
    run: fn(T, &Core),
) -> Result<(), PostError<T>> {
    let outbox = remote.outbox();
    context::try_with(|core| {
        let own_loop = core.filter(|core| core.id() == remote.id());
        if let Some(core) = own_loop.filter(|_| outbox.is_empty(priority)) {
            // No earlier post waits in the channel, so this one can be queued locally without
            // overtaking.
            let work = admission(core, work)?;
            spawn::post(core, priority, location, move |core| run(work, core));
            return Ok(());
        }
        // The loop's own thread never blocks, since it would wait for itself.
        let policy = || if remote.is_on_this_thread() { WhenFull::Refuse } else { when_full };
        if let Err(refusal) = outbox.reserve(priority, policy) {
            return Err(refusal.map(|()| work));
        }
        let origin = (remote.times_posts() && !remote.is_virtual()).then(|| {
            let (now, poster) = (remote.now(), Poster::thread(core.map(Core::id)));
            Box::new(Arrival { ready_at: now, posted_at: now, poster })
        });
        let posted = Box::new(Posted { work: Cell::new(Some(work)), run, priority, origin });
        let sent = outbox.send(priority, (posted, location));
        sent.map_err(|refused| PostError::Closed(unwrap_task(refused)))?;
        remote.notify(Reason::Post(priority));
        Ok(())
    })
}

/// Returns `work` as an error if the loop is closing or its task table is full.
pub fn admission<T>(core: &Core, work: T) -> Result<T, PostError<T>> {
    match core.presence() {
        Presence::Closing | Presence::Gone => Err(PostError::Closed(work)),
        _ if core.tasks().is_full() => Err(PostError::Full(work)),
        _ => Ok(work),
    }
}

struct Posted<T> {
    work: Cell<Option<T>>,
    run: fn(T, &Core),
    priority: Priority,
    /// This is boxed, so that the usual post stays small.
    origin: Option<Box<Arrival>>,
}

impl<T> Runnable for Posted<T> {
    fn poll(&self, _: &mut Context<'_>) -> Poll<()> {
        context::current(|core| {
            core.inbox().vacate(self.priority);
            if let Some(work) = self.work.take() {
                (self.run)(work, core);
            }
        });
        Poll::Ready(())
    }
}

impl<T: Send + 'static> Post for Posted<T> {
    fn origin(&self) -> Option<Arrival> {
        self.origin.as_deref().copied()
    }
}

fn unwrap_task<T: 'static>((post, _): RemoteTask) -> T {
    let posted = (post as Box<dyn Any>).downcast::<Posted<T>>();
    let work = posted.ok().and_then(|posted| posted.work.take());
    work.expect("a refused post is the one that was sent")
}
