//! Taking in what other threads have sent.

use std::panic::Location;

use super::inbox::ADMITTED_PER_PRIORITY;
use super::mailbox::Mailbox;
use super::notifier::Reason;
use super::registry;
use crate::core::probe::Arrival;
use crate::core::{Core, context};
use crate::reactor::{BATCH, Burst};
use crate::sched::priority::Priority;
use crate::sys::HAS_THREADS;
use crate::task::body::Body;
use crate::task::{join, spawn, wake};

/// Receives tasks, joins and commands. Call this only between tasks, since commands may run user
/// code.
#[inline]
pub fn everything(core: &Core) {
    tasks(core);
    if core.remote().is_notified_of(Reason::Join) {
        joins(core);
    }
    if core.remote().is_notified_of(Reason::Command) {
        commands(core);
    }
}

/// Takes in the wakers of handles on other threads. The loop must also do this whenever the thread
/// leaves it, since a task may have ended just before its handle's waker arrived.
pub fn joins(core: &Core) {
    if !HAS_THREADS {
        return;
    }
    for (cell, waker) in core.remote().take_joins() {
        join::wait_for_remote(core, cell, waker);
    }
}

fn commands(core: &Core) {
    let mut commands = core.inbox().commands.take();
    if commands.len() == 0 {
        commands = core.remote().take_commands().into_iter();
    }
    for command in commands.by_ref().take(BATCH) {
        core.isolate(Location::caller(), command);
    }
    let has_more = commands.len() > 0;
    core.next_check().set_behind(Burst::Commands, has_more);
    if has_more {
        core.inbox().commands.replace(commands);
        core.remote().notify(Reason::Command);
    }
}

fn wakes(core: &Core) {
    let left = core.remote().take_wakes(core.inbox().wakes.get(), |task| wake::future(core, task));
    core.inbox().wakes.set(left);
    core.next_check().set_behind(Burst::Wakes, left > 0);
    if left > 0 {
        core.remote().notify(Reason::Wake);
    }
}

/// Queues the tasks that other threads have woken or posted.
pub fn tasks(core: &Core) {
    let (remote, inbox) = (core.remote(), core.inbox());
    if remote.is_notified_of(Reason::Wake) {
        wakes(core);
    }
    for priority in Priority::ALL {
        // Admitting by the batch keeps the two threads off each other's cache lines.
        if remote.is_notified_of(Reason::Post(priority))
            && inbox.admitted[priority.rank()].get() <= ADMITTED_PER_PRIORITY / 2
        {
            admit(core, priority);
        }
    }
}

fn admit(core: &Core, priority: Priority) {
    let admitted = &core.inbox().admitted[priority.rank()];
    let channels = core.inbox().channels.borrow();
    let Some(channel) = channels.get(priority.rank()) else { return };
    while admitted.get() < ADMITTED_PER_PRIORITY {
        let Ok((post, location)) = channel.try_recv() else {
            core.remote().notifier().acknowledge(Reason::Post(priority));
            if !channel.is_empty() {
                core.remote().notify(Reason::Post(priority));
            }
            return;
        };
        admitted.set(admitted.get() + 1);
        let origin = core.probe().is_watching().then(|| post.origin()).flatten();
        let sent = |arrival: &mut Arrival| {
            *arrival = origin.unwrap_or(Arrival::unposted(arrival.ready_at))
        };
        let body = Body::new(post);
        wake::backdated(core, sent, || spawn::callback(core, body, priority, location));
    }
}

/// Refuses further posts, and drops those that wait.
pub fn refuse_posts(core: &Core) {
    // All channels are closed before any post is dropped, since a destructor may post.
    let waiting = |channel: super::channel::Receiver<_>| {
        // The count is fixed first, so that a thread that keeps posting cannot prolong the
        // shutdown.
        let posts: Vec<_> = channel.try_iter().take(channel.len()).collect();
        core.isolate(Location::caller(), || drop(channel));
        posts
    };
    let posts: Vec<_> = core.inbox().close().into_iter().flat_map(waiting).collect();
    for (post, location) in posts {
        core.isolate(location, || drop(post));
    }
}

/// Refuses further wakes and commands, and carries out the commands that wait.
pub fn refuse_commands(core: &Core) {
    let Some(Mailbox { joins, commands, .. }) = core.remote().close() else { return };
    for command in core.inbox().commands.take().chain(commands) {
        core.isolate(Location::caller(), command);
    }
    for (cell, waker) in joins.into_values() {
        join::wait_for_remote(core, cell, waker);
    }
}

/// Frees the loop's tag for another loop. No task may be left.
pub fn unregister(core: &Core) {
    registry::unregister(core.id());
    context::unregister(core);
}
