//! Expires the offer of a permit if its waiter does not take it.
//!
//! A future may be kept without being polled, and its task's queue may be paused. Such a waiter must
//! not keep the others from the lock. A task of a loop is given one turn to take an offer up. Any
//! other waiter is given a time.

use std::task::Waker;

use super::inheritance::{self, Shared};
use super::offer_timer;
use super::state::Offer;
use crate::core::{Core, context};
use crate::remote::{self, OffLoop, send};
use crate::sched::notify;
use crate::util::instant::Instant;

pub fn make(core: Option<&Core>, shared: &Shared, offer: Offer, waker: Option<Waker>) {
    if let Some(waker) = waker {
        context::isolate_if_inside(std::panic::Location::caller(), || waker.wake());
    }
    let Some((loop_id, task)) = offer.task else {
        return offer_timer::watch(shared, offer);
    };
    let lock = shared.clone();
    let lapse_after_turn =
        move |core: &Core| notify::after_turn(core, task, move |_| lapse(&lock, offer));
    if let Some(core) = core.filter(|core| core.id() == loop_id) {
        return lapse_after_turn(core);
    }
    // The waiter's loop may not be running.
    offer_timer::watch(shared, offer);
    if let Some(remote) = remote::find(loop_id) {
        let lock = shared.clone();
        send::command(&remote, move |core| {
            if lock.lock().is_open(offer) {
                lapse_after_turn(core);
                notify::flush(core);
            }
        });
    }
}

pub fn lapse(shared: &Shared, offer: Offer) {
    if shared.lock().is_open(offer) {
        inheritance::change(shared, |state, effects| state.lapse(offer, effects));
    }
}

/// The current time, by which a lock's queue measures starvation.
pub fn now() -> Instant {
    context::try_with(|core| core.map_or_else(OffLoop::now, |core| core.clock().now()))
}
