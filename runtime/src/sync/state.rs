//! Who holds a lock's permits and who waits for them. Nothing here runs user code or touches a
//! loop: what must follow from a change is handed back, for when the state is no longer locked.
//!
//! Permits that come free are *offered* to the next waiter, which counts as their holder meanwhile.
//! An offer that is not taken up *lapses*. That waiter is out of the line until it is polled again,
//! and then rejoins it with the age that it had. A waiter that needs more than are free, and so keeps
//! others from them, gets an empty offer, to find out whether it is still being polled.

use std::mem::replace;
use std::num::NonZeroU64;
use std::task::{Poll, Waker};
use std::time::Duration;

use slab::Slab;

use super::ledger::Ledger;
use super::offers::now;
use super::owner::{LockOwner, Waiter};
use crate::remote;
use crate::sched::PriorityUpdate;
use crate::sched::selector::{DEFAULT_STARVATION_LIMIT, WaitQueue};
use crate::task::{LoopId, TaskId};
use crate::util::instant::Instant;

/// A lock that nobody waits for keeps room for this many waiters.
const SPARE_ROOM: usize = 16;

/// Names a holder's slot. It is one word and never zero, so that guards are passed in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HolderKey(NonZeroU64);

impl HolderKey {
    /// The key of the holder that took its permit on the fast path. No slot has its index.
    pub const FIRST: HolderKey = HolderKey(NonZeroU64::MAX);

    fn index(self) -> usize {
        (self.0.get() - 1) as usize
    }
}

/// Names a waiter's slot.
#[derive(Clone, Copy)]
pub struct WaiterKey(usize);

/// Names one offer, which may have been taken up or withdrawn since.
#[derive(Clone, Copy)]
pub struct Offer {
    slot: usize,
    serial: u64,
    /// The task whose next poll would take the offer up, if that is known.
    pub task: Option<(LoopId, TaskId)>,
}

struct Holder {
    owner: Option<LockOwner>,
    permits: usize,
}

struct Entry {
    /// The lower this is, the longer the waiter has waited.
    age: u64,
    permits: usize,
    waiter: Waiter,
    progress: Progress,
    /// The waker is taken when an offer is made.
    waker: Option<Waker>,
    /// The serial number of the offer that is open.
    offer: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    InLine,
    Offered(HolderKey),
    Lapsed,
}

#[derive(Default)]
pub struct Effects {
    /// One change seldom makes more than one offer, and the first needs no allocation.
    pub first_offer: Option<(Offer, Option<Waker>)>,
    pub more_offers: Vec<(Offer, Option<Waker>)>,
    /// A waker that must be dropped once the state is unlocked.
    spare: Option<Waker>,
}

pub struct State {
    pub free: usize,
    pub held: usize,
    pub is_closed: bool,
    /// The holder that took its permit on the fast path, once someone else has needed this state.
    pub first_holder: Option<HolderKey>,
    /// From the first wait on, each loop that has had a holder or a waiter has a ledger.
    pub ledgers: Vec<(LoopId, Ledger)>,
    has_had_waiter: bool,
    line: WaitQueue<usize>,
    starvation_limit: Option<Duration>,
    /// A waiter that needs more permits than are free, and since when others could overtake it.
    short: Option<(usize, Instant)>,
    holders: Slab<Holder>,
    entries: Slab<Entry>,
    last_serial: u64,
}

/// Holders.
impl State {
    pub fn new(free: usize) -> State {
        State {
            free,
            held: 0,
            is_closed: false,
            first_holder: None,
            ledgers: Vec::new(),
            has_had_waiter: false,
            line: WaitQueue::new(Some(DEFAULT_STARVATION_LIMIT)),
            starvation_limit: Some(DEFAULT_STARVATION_LIMIT),
            short: None,
            holders: Slab::new(),
            entries: Slab::new(),
            last_serial: 0,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.holders.is_empty() && self.entries.is_empty()
    }

    /// Takes permits, unless that would overtake a waiter.
    pub fn try_take(&mut self, permits: usize, owner: Option<LockOwner>) -> Option<HolderKey> {
        let may_take = permits <= self.free && !self.is_closed;
        (may_take && (permits == 0 || self.line.is_empty())).then(|| self.take(permits, owner))
    }

    fn take(&mut self, permits: usize, owner: Option<LockOwner>) -> HolderKey {
        (self.free, self.held) = (self.free - permits, self.held + permits);
        let index = self.holders.insert(Holder { owner: None, permits });
        let key = HolderKey(NonZeroU64::MIN.saturating_add(index as u64));
        self.set_owner(key, owner);
        key
    }

    /// Ends a holding, and returns its permits. They are lost unless the caller passes them to `add`.
    pub fn remove_holder(&mut self, key: HolderKey) -> usize {
        self.set_owner(key, None);
        let Holder { permits, .. } = self.holders.remove(key.index());
        self.held -= permits;
        permits
    }

    pub fn set_owner(&mut self, key: HolderKey, new: Option<LockOwner>) {
        let old = self.holders[key.index()].owner;
        if old == new {
            return;
        }
        if let Some(new) = new.filter(|_| self.has_had_waiter) {
            self.open_ledger(new.loop_id).count_holding(new, 1);
        }
        if let Some(old) = replace(&mut self.holders[key.index()].owner, new)
            && let Some(ledger) = self.ledger(old.loop_id)
        {
            ledger.count_holding(old, -1);
        }
    }

    /// Adds `permits`, and offers the free ones to waiters.
    pub fn add(&mut self, permits: usize, effects: &mut Effects) {
        self.free += permits;
        while self.free > 0
            && let Some(slot) = self.next_in_line()
        {
            let Entry { permits, waiter, offer, .. } = self.entries[slot];
            if permits > self.free {
                self.short = self.short.or_else(|| Some((slot, now())));
                if offer.is_none() && self.line.len() > 1 {
                    self.offer(slot, effects);
                }
                return;
            }
            self.leave_line(slot);
            self.entries[slot].progress = Progress::Offered(self.take(permits, waiter.owner));
            self.offer(slot, effects);
        }
    }

    /// Refuses every waiter, now and later. Returns the wakers of those that wait.
    pub fn close(&mut self) -> Vec<Waker> {
        self.is_closed = true;
        let slots: Vec<_> = self.entries.iter().map(|(slot, _)| slot).collect();
        let close = |slot| {
            self.free += self.withdraw(slot);
            self.entries[slot].waker.take()
        };
        slots.into_iter().filter_map(close).collect()
    }

    fn next_in_line(&mut self) -> Option<usize> {
        match self.short.zip(self.starvation_limit) {
            Some(((slot, since), limit)) if now() - since >= limit => Some(slot),
            _ => self.line.choose(now),
        }
    }

    fn offer(&mut self, slot: usize, effects: &mut Effects) {
        let (serial, entry) = (self.next_serial(), &mut self.entries[slot]);
        let Waiter { owner, is_polled_by_owner, .. } = entry.waiter;
        let task = owner.filter(|_| is_polled_by_owner).map(|owner| (owner.loop_id, owner.task));
        entry.offer = Some(serial);
        let offer = (Offer { slot, serial, task }, entry.waker.take());
        match effects.first_offer {
            None => effects.first_offer = Some(offer),
            Some(_) => effects.more_offers.push(offer),
        }
    }
}

/// Waiters.
impl State {
    pub fn set_starvation_limit(&mut self, limit: Option<Duration>) {
        self.starvation_limit = limit;
        self.line.set_starvation_limit(limit);
    }

    /// Takes permits, or else waits in line. It gives `None` if the lock is closed. `key` is set for
    /// as long as the waiter has an entry.
    pub fn poll(
        &mut self,
        key: &mut Option<WaiterKey>,
        permits: usize,
        (waiter, waker): (Waiter, Waker),
        effects: &mut Effects,
    ) -> Poll<Option<HolderKey>> {
        let progress = key.map_or(Progress::Lapsed, |WaiterKey(slot)| self.entries[slot].progress);
        let holder = match progress {
            Progress::Offered(holder) => {
                self.set_owner(holder, waiter.owner);
                Some(holder)
            }
            Progress::InLine => None,
            Progress::Lapsed => self.try_take(permits, waiter.owner),
        };
        if holder.is_some() || self.is_closed {
            if let Some(WaiterKey(slot)) = key.take() {
                self.remove_entry(slot);
            }
            effects.spare = Some(waker);
            return Poll::Ready(holder);
        }
        let WaiterKey(slot) = *key.get_or_insert_with(|| {
            let age = self.next_serial();
            let entry = Entry { age, permits, waiter, progress, waker: None, offer: None };
            WaiterKey(self.entries.insert(entry))
        });
        let entry = &mut self.entries[slot];
        (effects.spare, entry.offer) = (entry.waker.replace(waker), None);
        if progress == Progress::Lapsed {
            entry.waiter = waiter;
            self.join_line(slot);
            self.add(0, effects);
        } else if entry.waiter != waiter {
            self.set_waiter(slot, waiter, PriorityUpdate::Other, effects);
        }
        Poll::Pending
    }

    pub fn stop_waiting(&mut self, WaiterKey(slot): WaiterKey, effects: &mut Effects) {
        let permits = self.withdraw(slot);
        effects.spare = self.remove_entry(slot);
        self.add(permits, effects);
    }

    pub fn is_open(&self, offer: Offer) -> bool {
        self.entries.get(offer.slot).is_some_and(|entry| entry.offer == Some(offer.serial))
    }

    pub fn lapse(&mut self, offer: Offer, effects: &mut Effects) {
        if self.is_open(offer) {
            let permits = self.withdraw(offer.slot);
            self.add(permits, effects);
        }
    }

    pub fn waiter(&self, slot: usize) -> Waiter {
        self.entries[slot].waiter
    }

    /// Changes a waiter, if it is in line. It keeps its age.
    pub fn set_waiter(
        &mut self,
        slot: usize,
        waiter: Waiter,
        update: PriorityUpdate,
        effects: &mut Effects,
    ) {
        let Entry { waiter: old, age, progress: Progress::InLine, .. } = self.entries[slot] else {
            return;
        };
        self.leave_ledgers(slot, update);
        self.join_ledgers(slot, waiter);
        self.entries[slot].waiter = waiter;
        if old.urgency.priority != waiter.urgency.priority {
            self.line.remove(old.urgency.priority, age);
            self.line.insert(waiter.urgency.priority, age, slot);
            self.add(0, effects);
        }
    }

    /// Takes a waiter out of the line. Returns the permits that it had been offered.
    fn withdraw(&mut self, slot: usize) -> usize {
        self.entries[slot].offer = None;
        match replace(&mut self.entries[slot].progress, Progress::Lapsed) {
            Progress::Offered(holder) => return self.remove_holder(holder),
            Progress::InLine => self.leave_line(slot),
            Progress::Lapsed => {}
        }
        0
    }

    fn join_line(&mut self, slot: usize) {
        let Entry { waiter, age, .. } = self.entries[slot];
        self.join_ledgers(slot, waiter);
        self.entries[slot].progress = Progress::InLine;
        self.line.insert(waiter.urgency.priority, age, slot);
    }

    fn leave_line(&mut self, slot: usize) {
        let entry = &mut self.entries[slot];
        entry.progress = Progress::Lapsed;
        self.line.remove(entry.waiter.urgency.priority, entry.age);
        self.short.take_if(|&mut (short, _)| short == slot);
        self.leave_ledgers(slot, PriorityUpdate::Other);
    }

    fn remove_entry(&mut self, slot: usize) -> Option<Waker> {
        let entry = self.entries.remove(slot);
        if self.entries.is_empty() && self.entries.capacity() > SPARE_ROOM {
            self.entries = Slab::new();
        }
        entry.waker
    }

    fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }
}

/// Ledgers. Each counts its own loop's holders, and the waiters of every loop.
impl State {
    pub fn ledger(&mut self, loop_id: LoopId) -> Option<&mut Ledger> {
        self.ledgers.iter_mut().find(|(id, _)| *id == loop_id).map(|(_, ledger)| ledger)
    }

    #[inline]
    fn open_ledger(&mut self, loop_id: LoopId) -> &mut Ledger {
        let place = self.ledgers.iter().position(|(id, _)| *id == loop_id);
        let place = place.unwrap_or_else(|| self.add_ledger(loop_id));
        &mut self.ledgers[place].1
    }

    #[cold]
    fn add_ledger(&mut self, loop_id: LoopId) -> usize {
        let mut ledger = Ledger::default();
        let owners = self.holders.iter().filter_map(|(_, holder)| holder.owner);
        for owner in owners.filter(|owner| owner.loop_id == loop_id) {
            ledger.count_holding(owner, 1);
        }
        for (slot, entry) in self.entries.iter().filter(|(_, it)| it.progress == Progress::InLine) {
            ledger.add_waiter(slot, entry.waiter.as_seen_by(loop_id));
        }
        self.ledgers.retain(|&(id, _)| remote::find(id).is_some());
        self.ledgers.push((loop_id, ledger));
        self.ledgers.len() - 1
    }

    fn join_ledgers(&mut self, slot: usize, waiter: Waiter) {
        // A ledger that is opened now must not count this entry by itself.
        let progress = replace(&mut self.entries[slot].progress, Progress::Lapsed);
        if !replace(&mut self.has_had_waiter, true) {
            let owners: Vec<_> = self.holders.iter().filter_map(|(_, it)| it.owner).collect();
            for owner in owners {
                self.open_ledger(owner.loop_id);
            }
        }
        if let Some(loop_id) = waiter.loop_id {
            self.open_ledger(loop_id);
        }
        self.entries[slot].progress = progress;
        for (loop_id, ledger) in &mut self.ledgers {
            ledger.add_waiter(slot, waiter.as_seen_by(*loop_id));
        }
    }

    fn leave_ledgers(&mut self, slot: usize, update: PriorityUpdate) {
        let waiter = &self.entries[slot].waiter;
        for (loop_id, ledger) in &mut self.ledgers {
            ledger.remove_waiter(slot, waiter.as_seen_by(*loop_id));
            ledger.note_update(update);
        }
    }
}
