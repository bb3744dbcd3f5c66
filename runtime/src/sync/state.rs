//! Who holds a lock's permits and who waits for them. Nothing here runs user code or touches a
//! loop: what must follow from a change is handed back, for when the state is no longer locked.
//!
//! A permit that comes free is *offered* to the next waiter, which counts as its holder meanwhile.
//! An offer that is not taken up *lapses*. That waiter is out of the line until it is polled again,
//! and then rejoins it with the age that it had.

use std::mem::replace;
use std::num::NonZeroU64;
use std::task::Waker;

use slab::Slab;

use super::ledger::Ledger;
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
    waiter: WaiterKey,
    serial: u64,
    /// The task whose next poll would take the offer up, if that is known.
    pub task: Option<(LoopId, TaskId)>,
}

struct Entry {
    /// The lower this is, the longer the waiter has waited.
    age: u64,
    waiter: Waiter,
    progress: Progress,
}

enum Progress {
    InLine(Waker),
    Offered { holder: HolderKey, serial: u64 },
    Lapsed,
}

#[derive(Default)]
pub struct Effects {
    /// One change seldom makes more than one offer, and the first needs no allocation.
    pub first_offer: Option<(Offer, Waker)>,
    pub more_offers: Vec<(Offer, Waker)>,
    /// This waker is only to be dropped.
    spare: Option<Waker>,
}

pub struct State {
    /// No permit is free while anyone is in line.
    pub free: usize,
    /// The holder that took its permit on the fast path, once someone else has needed this state.
    pub first_holder: Option<HolderKey>,
    /// A loop has a ledger from when it first has a waiter.
    pub ledgers: Vec<(LoopId, Ledger)>,
    pub line: WaitQueue<usize>,
    holders: Slab<Option<LockOwner>>,
    entries: Slab<Entry>,
    last_serial: u64,
}

/// Holders.
impl State {
    pub fn new(free: usize) -> State {
        State {
            free,
            first_holder: None,
            ledgers: Vec::new(),
            line: WaitQueue::new(Some(DEFAULT_STARVATION_LIMIT)),
            holders: Slab::new(),
            entries: Slab::new(),
            last_serial: 0,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.holders.is_empty() && self.entries.is_empty()
    }

    pub fn permits(&self) -> usize {
        self.free + self.holders.len()
    }

    pub fn try_take(&mut self, owner: Option<LockOwner>) -> Option<HolderKey> {
        self.free = self.free.checked_sub(1)?;
        let key = HolderKey(NonZeroU64::MIN.saturating_add(self.holders.insert(None) as u64));
        self.set_owner(key, owner);
        Some(key)
    }

    /// Ends a holding. The permit is lost unless the caller then calls `add`.
    pub fn remove_holder(&mut self, key: HolderKey) {
        self.set_owner(key, None);
        self.holders.remove(key.index());
    }

    pub fn set_owner(&mut self, key: HolderKey, new: Option<LockOwner>) {
        let old = replace(&mut self.holders[key.index()], new);
        if old == new {
            return;
        }
        for (id, ledger) in &mut self.ledgers {
            if let Some(old) = old.filter(|old| old.loop_id == *id) {
                ledger.count_permits(old, -1);
            }
            if let Some(new) = new.filter(|new| new.loop_id == *id) {
                ledger.count_permits(new, 1);
            }
        }
    }

    /// Offers `permits` to waiters, and keeps the rest.
    pub fn add(&mut self, permits: usize, now: impl Fn() -> Instant, effects: &mut Effects) {
        self.free += permits;
        while self.free > 0
            && let Some(&slot) = self.line.choose(&now)
            && let Some(holder) = self.try_take(self.entries[slot].waiter.owner)
        {
            let Waiter { owner, is_polled_by_owner, .. } = self.entries[slot].waiter;
            let task = owner.filter(|_| is_polled_by_owner).map(|it| (it.loop_id, it.task));
            let offer = Offer { waiter: WaiterKey(slot), serial: self.next_serial(), task };
            let waker = self.leave_line(slot, Progress::Offered { holder, serial: offer.serial });
            let offer = waker.map(|waker| (offer, waker));
            match effects.first_offer {
                None => effects.first_offer = offer,
                Some(_) => effects.more_offers.extend(offer),
            }
        }
    }

    pub fn ledger(&mut self, loop_id: LoopId) -> Option<&mut Ledger> {
        self.ledgers.iter_mut().find(|(id, _)| *id == loop_id).map(|(_, ledger)| ledger)
    }

    fn open_ledger(&mut self, loop_id: LoopId) -> &mut Ledger {
        if self.ledger(loop_id).is_none() {
            let mut ledger = Ledger::default();
            for owner in self.holders.iter().filter_map(|(_, owner)| *owner) {
                if owner.loop_id == loop_id {
                    ledger.count_permits(owner, 1);
                }
            }
            self.ledgers.retain(|&(id, _)| remote::find(id).is_some());
            self.ledgers.push((loop_id, ledger));
        }
        self.ledger(loop_id).expect("the ledger has just been opened")
    }
}

/// Waiters.
impl State {
    /// Takes a permit, or else waits in line. `key` is set for as long as the waiter has an entry.
    pub fn poll(
        &mut self,
        key: &mut Option<WaiterKey>,
        waiter: Waiter,
        waker: Waker,
        effects: &mut Effects,
    ) -> Option<HolderKey> {
        let holder = match key.map(|WaiterKey(slot)| &self.entries[slot].progress) {
            Some(&Progress::Offered { holder, .. }) => Some(holder),
            Some(Progress::InLine(_)) => None,
            Some(Progress::Lapsed) | None => self.try_take(waiter.owner),
        };
        if let Some(holder) = holder {
            self.set_owner(holder, waiter.owner);
            if let Some(WaiterKey(slot)) = key.take() {
                self.remove_entry(slot);
            }
            effects.spare = Some(waker);
            return Some(holder);
        }
        let WaiterKey(slot) = *key.get_or_insert_with(|| {
            let entry = Entry { age: self.next_serial(), waiter, progress: Progress::Lapsed };
            WaiterKey(self.entries.insert(entry))
        });
        if let Progress::InLine(old) = &mut self.entries[slot].progress {
            effects.spare = Some(replace(old, waker));
            if self.entries[slot].waiter != waiter {
                self.set_waiter(slot, waiter, PriorityUpdate::Other);
            }
        } else {
            let entry = &mut self.entries[slot];
            (entry.waiter, entry.progress) = (waiter, Progress::InLine(waker));
            self.line.insert(waiter.urgency.priority, entry.age, slot);
            self.join_ledger(slot);
        }
        None
    }

    /// Returns whether the waiter had been offered a permit, which the caller must then `add`.
    pub fn stop_waiting(&mut self, WaiterKey(slot): WaiterKey, effects: &mut Effects) -> bool {
        let had_offer = self.withdraw_offer(slot);
        effects.spare = self.leave_line(slot, Progress::Lapsed);
        self.remove_entry(slot);
        had_offer
    }

    pub fn is_open(&self, Offer { waiter: WaiterKey(slot), serial, .. }: Offer) -> bool {
        let progress = self.entries.get(slot).map(|entry| &entry.progress);
        matches!(progress, Some(&Progress::Offered { serial: own, .. }) if own == serial)
    }

    /// Returns whether the offer was still open. The caller must then `add` its permit.
    pub fn lapse(&mut self, offer: Offer) -> bool {
        self.is_open(offer) && self.withdraw_offer(offer.waiter.0)
    }

    pub fn waiter(&self, slot: usize) -> Waiter {
        self.entries[slot].waiter
    }

    /// Changes a waiter that is in line. It keeps its age.
    pub fn set_waiter(&mut self, slot: usize, waiter: Waiter, update: PriorityUpdate) {
        let (old, age) = (self.entries[slot].waiter, self.entries[slot].age);
        if old.urgency.priority != waiter.urgency.priority {
            self.line.remove(old.urgency.priority, age);
            self.line.insert(waiter.urgency.priority, age, slot);
        }
        self.leave_ledger(slot, update);
        self.entries[slot].waiter = waiter;
        self.join_ledger(slot);
    }

    fn withdraw_offer(&mut self, slot: usize) -> bool {
        let Progress::Offered { holder, .. } = self.entries[slot].progress else { return false };
        self.entries[slot].progress = Progress::Lapsed;
        self.remove_holder(holder);
        true
    }

    fn join_ledger(&mut self, slot: usize) {
        let waiter = self.entries[slot].waiter;
        if let Some(loop_id) = waiter.loop_id {
            self.open_ledger(loop_id).add_waiter(slot, waiter.owner, waiter.urgency);
        }
    }

    /// Returns the waker, if the waiter was in line.
    fn leave_line(&mut self, slot: usize, next: Progress) -> Option<Waker> {
        let entry = &mut self.entries[slot];
        let Progress::InLine(waker) = replace(&mut entry.progress, next) else { return None };
        self.line.remove(entry.waiter.urgency.priority, entry.age);
        self.leave_ledger(slot, PriorityUpdate::Other);
        Some(waker)
    }

    fn leave_ledger(&mut self, slot: usize, update: PriorityUpdate) {
        let Waiter { loop_id, owner, urgency, .. } = self.entries[slot].waiter;
        if let Some(ledger) = loop_id.and_then(|loop_id| self.ledger(loop_id)) {
            ledger.remove_waiter(slot, owner, urgency);
            ledger.note_update(update);
        }
    }

    fn remove_entry(&mut self, slot: usize) {
        self.entries.remove(slot);
        if self.entries.is_empty() && self.entries.capacity() > SPARE_ROOM {
            self.entries = Slab::new();
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }
}
