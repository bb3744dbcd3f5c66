//! Tells a waiter of an offer, and makes the offer lapse if it is not taken up.
//!
//! A future may be kept without being polled, and its task's queue may be paused. Such a waiter must
//! not keep the others from the lock. A task of a loop is given one turn to take an offer up. Any
//! other waiter is given a time. Each lapse doubles that, or else a waiter that is polled late every
//! time, as in a busy `FuturesUnordered` or on a slow executor, would never get a busy lock.

use std::sync::Arc;

use super::inheritance::{self, Shared};
use super::offer_timer;
use super::owner::LockOwner;
use super::state::{Key, Offer, Recipient, State};
use crate::core::{Core, context};
use crate::remote::{self, OffLoop, send};
use crate::sched::notify;
use crate::task::{TaskId, waker};
use crate::util::instant::Instant;
use crate::util::sync::MutexGuard;

const MOST_DOUBLINGS: u8 = 8;

/// Unlocks the state, tells the recipients of its new offers, and delivers the loop's notifications.
#[inline(never)]
pub fn make(shared: &Shared, state: MutexGuard<'_, State>) {
    context::try_with(|core| {
        let mut locked = Some(state);
        while let Some(mut state) = locked.take()
            && let Some((offer, recipient)) = state.take_untold_offer()
        {
            let has_more = state.has_untold_offer();
            drop(state);
            tell(core, shared, offer, recipient);
            locked = has_more.then(|| shared.lock());
        }
        if let Some(core) = core {
            notify::flush(core);
        }
    });
}

#[inline]
fn tell(core: Option<&Core>, shared: &Shared, offer: Offer, recipient: Recipient) {
    let Recipient { waker, task, lapses } = recipient;
    let turns = 1 << lapses.min(MOST_DOUBLINGS);
    let local = core.zip(task).filter(|(core, (loop_id, _))| core.id() == *loop_id);
    // Waiting for a task's turn wakes it, so its own waker is not needed.
    let is_needed = |waker: &_| {
        local.is_none_or(|(_, (id, task))| waker::task_of(waker, id) != Some(task.waker))
    };
    if let Some(waker) = waker.filter(is_needed) {
        context::isolate_if_inside(std::panic::Location::caller(), || waker.wake());
    }
    if let Some((core, (_, task))) = local {
        return lapse_after_turns(core, task, shared.clone(), offer, turns);
    }
    // Even a waiter that has a loop gets a time, since that loop may not be running.
    offer_timer::watch(shared, offer, turns);
    if let Some((loop_id, task)) = task
        && let Some(remote) = remote::find(loop_id)
    {
        let shared = shared.clone();
        send::command(&remote, move |core| {
            if shared.lock().is_open(offer) {
                lapse_after_turns(core, task, shared, offer, turns);
                notify::flush(core);
            }
        });
    }
}

#[inline]
fn lapse_after_turns(core: &Core, task: TaskId, shared: Shared, offer: Offer, turns: u32) {
    notify::after_turn(core, task, tag(&shared, offer), move |core| {
        if turns == 1 {
            lapse(&shared, offer);
        } else if shared.lock().is_open(offer) {
            lapse_after_turns(core, task, shared, offer, turns - 1);
        }
    });
}

/// Takes up the offer of permits that a request has, if any. Returns whether it did.
#[inline]
pub fn accept(core: Option<&Core>, shared: &Shared, key: Key) -> bool {
    let owner = LockOwner::running(core);
    let Some(offer) = shared.lock().accept(key, owner.as_ref()) else { return false };
    if let Some((core, owner)) = core.zip(owner) {
        notify::cancel_after_turn(core, owner.task.index(), tag(shared, offer));
    }
    true
}

#[inline]
fn tag(shared: &Shared, offer: Offer) -> notify::Tag {
    (Arc::as_ptr(shared).addr(), offer.1)
}

#[inline]
pub fn lapse(shared: &Shared, offer: Offer) {
    if shared.lock().is_open(offer) {
        inheritance::change(shared, |state| state.lapse(offer));
    }
}

/// The current time, by which a lock's queue measures starvation.
pub fn now() -> Instant {
    context::try_with(|core| core.map_or_else(OffLoop::now, |core| core.clock().now()))
}
