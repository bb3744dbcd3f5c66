//! Who holds a lock's permits and who waits for them. It runs no user code, and touches no loop:
//! what must follow from a change is handed back, for when the state is no longer locked.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::task::Waker;

use slab::Slab;

use super::ledger::Ledger;
use super::party::{Asker, Party};
use crate::core::tasks::{LoopTag, Shift, TaskId};
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::selector::{DEFAULT_STARVATION_LIMIT, Line};

/// A lock that nobody waits for keeps room for this many.
const SPARE_ROOM: usize = 16;

/// Names a holder or a waiter, by its slot and the low bits of its ticket. It is one word, so that
/// guards are passed in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(NonZeroU64);

impl Key {
    /// For the holder who took its permit without coming here. No slot has its index.
    pub const FIRST: Key = Key(NonZeroU64::MAX);

    fn new(index: usize, ticket: u64) -> Key {
        Key(NonZeroU64::MIN | ticket << 1 & u64::from(u32::MAX) | (index as u64) << u32::BITS)
    }

    fn index(self) -> usize {
        (self.0.get() >> u32::BITS) as usize
    }

    fn has_ticket(self, ticket: u64) -> bool {
        self == Key::new(self.index(), ticket)
    }
}

pub struct Holder {
    ticket: u64,
    pub party: Option<Party>,
    pub loan: Option<(TaskId, Priority)>,
}

struct Waiter {
    ticket: u64,
    asker: Asker,
    progress: Progress,
}

enum Progress {
    Waiting(Waker),
    Granted(Key),
}

/// What a loop must do about its loans.
pub enum Review {
    /// Its waiters have changed.
    Waiters(Shift),
    Holder(Key),
    /// A holder with this loan is gone.
    Withdraw(TaskId, Priority),
}

#[derive(Default)]
#[must_use]
pub struct Effects {
    pub reviews: Vec<(LoopTag, Review)>,
    pub woken: Vec<Waker>,
    /// Only to be dropped.
    spare: Option<Waker>,
}

pub struct State {
    /// None is free while anyone waits.
    pub free: usize,
    /// The holder who took its permit without coming here, once someone else has.
    pub first_holder: Option<Key>,
    pub ledgers: BTreeMap<LoopTag, Ledger>,
    holders: Slab<Holder>,
    waiters: Slab<Waiter>,
    line: Line<usize>,
    last_ticket: u64,
}

impl State {
    pub fn new(free: usize) -> State {
        State {
            free,
            first_holder: None,
            ledgers: BTreeMap::new(),
            holders: Slab::new(),
            waiters: Slab::new(),
            line: Line::new(Some(DEFAULT_STARVATION_LIMIT)),
            last_ticket: 0,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.holders.is_empty() && self.waiters.is_empty()
    }

    pub fn permits(&self) -> usize {
        self.free + self.holders.len()
    }

    pub fn try_take(&mut self, party: Option<Party>) -> Option<Key> {
        self.free = self.free.checked_sub(1)?;
        let ticket = self.next_ticket();
        Some(Key::new(self.holders.insert(Holder { ticket, party, loan: None }), ticket))
    }

    /// Ends a holding. The permit is lost unless the caller then calls `add`.
    pub fn remove_holder(&mut self, key: Key, effects: &mut Effects) {
        self.set_party(key, None, effects);
        self.holders.remove(key.index());
    }

    pub fn set_party(&mut self, key: Key, party: Option<Party>, effects: &mut Effects) {
        let holder = &mut self.holders[key.index()];
        let old = std::mem::replace(&mut holder.party, party);
        if let Some((old, (task, priority))) = old.zip(holder.loan.take()) {
            effects.reviews.push((old.owner, Review::Withdraw(task, priority)));
        }
        if let Some(party) = party.filter(|party| self.ledgers.contains_key(&party.owner)) {
            effects.reviews.push((party.owner, Review::Holder(key)));
        }
    }

    /// Hands `permits` to waiters, and keeps the rest.
    pub fn add(&mut self, permits: usize, now: impl Fn() -> Instant, effects: &mut Effects) {
        self.free += permits;
        while self.free > 0
            && let Some(&index) = self.line.choose(&now)
            && let Some(holder) = self.try_take(None)
        {
            self.leave_line(index, effects);
            let waiter = &mut self.waiters[index];
            if let Progress::Waiting(waker) =
                std::mem::replace(&mut waiter.progress, Progress::Granted(holder))
            {
                effects.woken.push(waker);
            }
            self.set_party(holder, self.waiters[index].asker.party, effects);
        }
    }

    pub fn add_waiter(&mut self, asker: Asker, waker: Waker, effects: &mut Effects) -> Key {
        let ticket = self.next_ticket();
        let index =
            self.waiters.insert(Waiter { ticket, asker, progress: Progress::Waiting(waker) });
        self.join_line(index, effects);
        Key::new(index, ticket)
    }

    /// Returns the holding, if the waiter had been granted one.
    pub fn remove_waiter(&mut self, key: Key, effects: &mut Effects) -> Option<Key> {
        if self.asker(key).is_some() {
            self.leave_line(key.index(), effects);
        }
        let waiter = self.waiters.remove(key.index());
        if self.waiters.is_empty() && self.waiters.capacity() > SPARE_ROOM {
            self.waiters = Slab::new();
        }
        match waiter.progress {
            Progress::Granted(holder) => return Some(holder),
            Progress::Waiting(waker) => effects.spare = Some(waker),
        }
        None
    }

    /// `None` unless it is still waiting.
    pub fn asker(&self, key: Key) -> Option<Asker> {
        let waiter =
            self.waiters.get(key.index()).filter(|waiter| key.has_ticket(waiter.ticket))?;
        matches!(waiter.progress, Progress::Waiting(_)).then_some(waiter.asker)
    }

    /// Changes one that is still waiting. It keeps its age.
    pub fn set_asker(&mut self, key: Key, asker: Asker, shift: Shift, effects: &mut Effects) {
        let (old, mut moves) = (self.waiters[key.index()].asker, Effects::default());
        if old != asker {
            self.leave_line(key.index(), &mut moves);
            self.waiters[key.index()].asker = asker;
            self.join_line(key.index(), &mut moves);
        }
        let owners = old.owner.into_iter().chain(asker.owner.filter(|_| asker.owner != old.owner));
        effects.reviews.extend(owners.map(|owner| (owner, Review::Waiters(shift))));
    }

    pub fn set_waker(&mut self, key: Key, waker: Waker, effects: &mut Effects) {
        effects.spare = Some(match &mut self.waiters[key.index()].progress {
            Progress::Waiting(old) => std::mem::replace(old, waker),
            Progress::Granted(_) => waker,
        });
    }

    pub fn holder(&mut self, key: Key) -> Option<&mut Holder> {
        self.holders.get_mut(key.index()).filter(|holder| key.has_ticket(holder.ticket))
    }

    pub fn holders(&mut self) -> impl Iterator<Item = (Key, &mut Holder)> {
        self.holders.iter_mut().map(|(index, holder)| (Key::new(index, holder.ticket), holder))
    }

    fn join_line(&mut self, index: usize, effects: &mut Effects) {
        let Waiter { ticket, asker, .. } = self.waiters[index];
        self.line.insert(asker.urgency.priority, ticket, index);
        if let Some(owner) = asker.owner {
            self.line.set_starvation_limit(asker.starvation_limit);
            *self.ledgers.entry(owner).or_default().count(asker.urgency) += 1;
            effects.reviews.push((owner, Review::Waiters(Shift::Raised)));
        }
    }

    fn leave_line(&mut self, index: usize, effects: &mut Effects) {
        let Waiter { ticket, asker, .. } = self.waiters[index];
        self.line.remove(asker.urgency.priority, ticket);
        if let Some(owner) = asker.owner {
            *self.ledgers.entry(owner).or_default().count(asker.urgency) -= 1;
            effects.reviews.push((owner, Review::Waiters(Shift::Other)));
        }
    }

    fn next_ticket(&mut self) -> u64 {
        self.last_ticket += 1;
        self.last_ticket
    }
}
