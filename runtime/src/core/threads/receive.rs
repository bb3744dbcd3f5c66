//! Taking in what other threads have sent.

use std::cell::RefCell;
use std::panic::Location;
use std::vec::IntoIter;

use super::doorbell::Reason;
use super::inbox::ADMITTED_PER_PRIORITY;
use super::registry;
use crate::core::Core;
use crate::core::probe::Arrival;
use crate::core::tasks::body::Runnable;
use crate::core::tasks::{spawn, wake};
use crate::core::waiting::{BATCH, Burst};
use crate::ground::priority::Priority;

/// Commands may call hooks and drop listeners, so this is only for between tasks.
#[inline]
pub fn everything(core: &Core) {
    tasks(core);
    if core.remote().is_ringing_for(Reason::Command) {
        let has_more = take_batch(
            &core.inbox().commands,
            || core.remote().take_commands(),
            |command| {
                core.isolate(Location::caller(), command);
            },
        );
        keep_ringing_if(core, has_more, Reason::Command, Burst::Commands);
    }
}

/// Queues the tasks that other threads have woken or posted.
pub fn tasks(core: &Core) {
    let (remote, inbox) = (core.remote(), core.inbox());
    if remote.is_ringing_for(Reason::Wake) {
        let has_more =
            take_batch(&inbox.woken, || remote.take_woken(), |task| wake::future(core, task));
        keep_ringing_if(core, has_more, Reason::Wake, Burst::Wakes);
    }
    for priority in Priority::ALL {
        // Admitting by the batch keeps the two threads off each other's cache lines.
        if remote.is_ringing_for(Reason::Post(priority))
            && inbox.admitted[priority.rank()].get() <= ADMITTED_PER_PRIORITY / 2
        {
            admit(core, priority);
        }
    }
}

/// Goes on with what is `left`, or else with what there is to `fetch`. Returns whether any remains.
fn take_batch<T>(
    left: &RefCell<IntoIter<T>>,
    fetch: impl FnOnce() -> Vec<T>,
    each: impl FnMut(T),
) -> bool {
    let mut items = left.take();
    if items.len() == 0 {
        items = fetch().into_iter();
    }
    items.by_ref().take(BATCH).for_each(each);
    let has_more = items.len() > 0;
    if has_more {
        left.replace(items);
    }
    has_more
}

fn keep_ringing_if(core: &Core, has_more: bool, reason: Reason, burst: Burst) {
    core.lookout().set_behind(burst, has_more);
    if has_more {
        core.remote().ring(reason);
    }
}

fn admit(core: &Core, priority: Priority) {
    let admitted = &core.inbox().admitted[priority.rank()];
    let channels = core.inbox().channels.borrow();
    let Some(channel) = channels.get(priority.rank()) else { return };
    while admitted.get() < ADMITTED_PER_PRIORITY {
        let Ok((post, location)) = channel.try_recv() else {
            core.remote().doorbell().answer(Reason::Post(priority));
            if !channel.is_empty() {
                core.remote().ring(Reason::Post(priority));
            }
            return;
        };
        admitted.set(admitted.get() + 1);
        let origin = core.probe().is_watching().then(|| post.origin()).flatten();
        let sent = |arrival: &mut Arrival| {
            *arrival = origin.unwrap_or(Arrival::unposted(arrival.ready_at))
        };
        let body = Box::into_pin(post as Box<dyn Runnable>);
        wake::backdated(core, sent, || spawn::callback(core, body, priority, location));
    }
}

/// Refuses further posts, and drops those that wait.
pub fn refuse_posts(core: &Core) {
    // All are closed before any post is dropped, since a destructor may post.
    let waiting = |channel: crossbeam_channel::Receiver<_>| {
        // Counted first, so that a thread that goes on posting cannot keep us here.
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
    registry::unregister(core.id());
    for command in core.inbox().commands.take().chain(core.remote().close()) {
        core.isolate(Location::caller(), command);
    }
}
