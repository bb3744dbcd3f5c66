//! Who holds a lock's permits and who waits for them. Nothing here runs user code or touches a
//! loop: the caller acts on a change once the state is no longer locked.
//!
//! Permits that come free are *offered* to the next waiter, which counts as their holder meanwhile.
//! An offer that is not taken up *lapses*. That waiter is out of the line until it is polled again,
//! and then rejoins it with the age that it had. A waiter that needs more than are free, and so keeps
//! others from them, gets an empty offer, to find out whether it is still being polled.

use std::mem::{replace, take};
use std::num::NonZeroUsize;
use std::task::{Poll, Waker};

use slab::Slab;

use super::ledger::{Ledgers, UserKey};
use super::offers::now;
use super::owner::{LockOwner, Urgency, Waiter};
use crate::sched::PriorityUpdate;
use crate::sched::priority::Priority;
use crate::sched::selector::{StarvationLimit, WaitQueue};
use crate::task::{LoopId, TaskId};
use crate::util::deque::Deque;
use crate::util::instant::Instant;

/// An unused lock keeps room for this many requests.
const SPARE_ROOM: usize = 16;

/// Names a request. It is one word and never zero, so that guards are passed in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(NonZeroUsize);

impl Key {
    /// The key of the holder that took its permit on the fast path. No request has its index.
    pub const FIRST: Key = Key(NonZeroUsize::MAX);

    #[inline]
    fn index(self) -> usize {
        self.0.get() - 1
    }
}

/// Names one offer, which may have been taken up or withdrawn since.
#[derive(Clone, Copy)]
pub struct Offer(Key, pub u64);

/// Whom to tell of an offer.
pub struct Recipient {
    pub waker: Option<Waker>,
    /// The task whose next poll would take the offer up, if that is known.
    pub task: Option<(LoopId, TaskId)>,
    /// How many earlier offers it has let lapse.
    pub lapses: u8,
}

/// A request for permits, from its first poll until they are given back.
struct Request {
    /// The lower this is, the older the request.
    age: u64,
    permits: usize,
    stage: Stage,
    user: Option<UserKey>,
    urgency: Urgency,
    is_polled_by_owner: bool,
    lapses: u8,
    /// The waker is taken when an offer is made.
    waker: Option<Waker>,
    /// The serial number of the offer that is open.
    offer: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    OutOfLine,
    InLine,
    HasPermits,
}

pub struct State {
    pub free: usize,
    pub held: usize,
    pub is_closed: bool,
    /// The holder that took its permit on the fast path, once someone else has needed this state.
    pub first_holder: Option<Key>,
    pub ledgers: Ledgers,
    requests: Slab<Request>,
    line: WaitQueue<Key>,
    /// A waiter that needs more permits than are free, and since when others could overtake it.
    short: Option<(Key, Instant)>,
    /// The waiters that a boosted one has gone ahead of, with their ages. The oldest is last.
    overtaken: Vec<(Key, u64)>,
    /// The offers whose recipients have yet to be told.
    untold: Deque<Offer>,
    /// Whether a waiter has left or lost a boost since the ledgers were last brought up to date.
    has_loss: bool,
    last_serial: u64,
}

/// Taking permits, and giving them back.
impl State {
    pub fn new(free: usize) -> State {
        State {
            free,
            held: 0,
            is_closed: false,
            first_holder: None,
            ledgers: Ledgers::default(),
            requests: Slab::new(),
            line: WaitQueue::new(StarvationLimit::DEFAULT),
            short: None,
            overtaken: Vec::new(),
            untold: Deque::default(),
            has_loss: false,
            last_serial: 0,
        }
    }

    #[inline]
    pub fn is_unused(&self) -> bool {
        self.requests.is_empty()
    }

    #[inline]
    pub fn set_starvation_limit(&mut self, limit: StarvationLimit) {
        self.line.set_starvation_limit(limit);
    }

    /// Takes permits, unless that would overtake a waiter.
    pub fn try_take(&mut self, permits: usize, owner: Option<&LockOwner>) -> Option<Key> {
        let key = self.may_take(permits).then(|| self.add_request(permits, owner))?;
        self.grant(key);
        Some(key)
    }

    /// Takes an offer of permits up, if the request has one and still belongs to `owner`.
    #[inline]
    pub fn accept(&mut self, key: Key, owner: Option<&LockOwner>) -> Option<Offer> {
        let request = &mut self.requests[key.index()];
        let is_ready =
            request.stage == Stage::HasPermits && self.ledgers.confirm(request.user, owner);
        request.offer.take_if(|_| is_ready).map(|serial| Offer(key, serial))
    }

    /// Takes permits, or else waits in line. It gives `None` if the lock is closed. `key` names
    /// the request until that has its permits. A waker that is left in `waker` is no longer needed.
    #[inline]
    pub fn poll(
        &mut self,
        key: &mut Option<Key>,
        permits: usize,
        waiter: &Waiter,
        waker: &mut Option<Waker>,
    ) -> Poll<Option<Key>> {
        let owner = waiter.owner.as_ref();
        if let Some(this) = *key {
            self.set_owner(this, owner);
        }
        let this = *key.get_or_insert_with(|| self.add_request(permits, owner));
        let may_take = self.may_take(permits);
        let request = &mut self.requests[this.index()];
        (request.offer, request.is_polled_by_owner) = (None, waiter.is_polled_by_owner);
        match request.stage {
            Stage::HasPermits => return Poll::Ready(key.take()),
            Stage::OutOfLine if may_take => {
                self.grant(this);
                return Poll::Ready(key.take());
            }
            _ if self.is_closed => return Poll::Ready(None),
            _ => std::mem::swap(&mut request.waker, waker),
        }
        if request.stage == Stage::OutOfLine {
            (request.stage, request.urgency) = (Stage::InLine, waiter.urgency);
            self.line.insert(waiter.urgency.priority, request.age, this);
            self.ledgers.add_waiter(request.user, waiter.urgency, request.age, this);
            self.offer_free_permits();
        } else if request.urgency != waiter.urgency {
            self.set_urgency(this, waiter.urgency, PriorityUpdate::Other);
        }
        Poll::Pending
    }

    /// Ends a request at any stage, and offers its permits to waiters. Returns its waker.
    #[inline]
    pub fn end(&mut self, key: Key) -> Option<Waker> {
        self.withdraw(key);
        let Request { user, waker, .. } = self.requests.remove(key.index());
        self.ledgers.remove_request(user);
        if self.requests.is_empty() && self.requests.capacity() > SPARE_ROOM {
            (self.requests, self.overtaken) = (Slab::new(), Vec::new());
        }
        self.offer_free_permits();
        waker
    }

    /// Uses a holder's permits up, so that ending it frees none.
    pub fn forget(&mut self, key: Key) {
        self.held -= take(&mut self.requests[key.index()].permits);
    }

    pub fn add(&mut self, permits: usize) {
        self.free += permits;
        self.offer_free_permits();
    }

    /// Refuses every waiter, now and later. Each is told as of an offer.
    pub fn close(&mut self) {
        self.is_closed = true;
        let is_waiting = |it: &Request| it.stage != Stage::HasPermits || it.offer.is_some();
        let waiting = self.requests.iter().filter(|(_, request)| is_waiting(request));
        for key in waiting.map(|(index, _)| key_at(index)).collect::<Vec<_>>() {
            self.withdraw(key);
            self.offer(key);
        }
    }

    /// Makes `owner` the task that inherits priorities through a request, and whose priority it has.
    pub fn set_owner(&mut self, key: Key, owner: Option<&LockOwner>) {
        let Request { age, stage, urgency, user: old, .. } = self.requests[key.index()];
        if self.ledgers.confirm(old, owner) {
            return;
        }
        let new = self.ledgers.add_request(owner);
        self.requests[key.index()].user = new;
        match stage {
            Stage::OutOfLine => {}
            Stage::InLine => {
                self.ledgers.add_waiter(new, urgency, age, key);
                self.ledgers.remove_waiter(old, urgency, age);
                self.has_loss = true;
            }
            Stage::HasPermits => {
                self.ledgers.count_holding(new, 1);
                self.ledgers.count_holding(old, -1);
            }
        }
        self.ledgers.remove_request(old);
    }

    #[inline]
    fn may_take(&self, permits: usize) -> bool {
        permits <= self.free && !self.is_closed && (permits == 0 || self.line.is_empty())
    }

    #[inline(always)]
    fn add_request(&mut self, permits: usize, owner: Option<&LockOwner>) -> Key {
        let (age, key) = (self.next_serial(), key_at(self.requests.vacant_key()));
        self.requests.insert(Request {
            age,
            permits,
            stage: Stage::OutOfLine,
            user: self.ledgers.add_request(owner),
            urgency: Urgency::default(),
            is_polled_by_owner: false,
            lapses: 0,
            waker: None,
            offer: None,
        });
        key
    }

    #[inline]
    fn grant(&mut self, key: Key) {
        let request = &mut self.requests[key.index()];
        request.stage = Stage::HasPermits;
        (self.free, self.held) = (self.free - request.permits, self.held + request.permits);
        self.ledgers.count_holding(request.user, 1);
    }

    /// Takes a request out of the line, or takes its permits back.
    #[inline(always)]
    fn withdraw(&mut self, key: Key) {
        let request = &mut self.requests[key.index()];
        let Request { age, permits, user, urgency, .. } = *request;
        request.offer = None;
        match replace(&mut request.stage, Stage::OutOfLine) {
            Stage::OutOfLine => {}
            Stage::InLine => {
                self.line.remove(urgency.priority, age);
                self.short.take_if(|&mut (short, _)| short == key);
                self.ledgers.remove_waiter(user, urgency, age);
                self.has_loss = true;
            }
            Stage::HasPermits => {
                (self.free, self.held) = (self.free + permits, self.held - permits);
                self.ledgers.count_holding(user, -1);
            }
        }
    }

    #[inline]
    fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }
}

/// The line, and offers.
impl State {
    /// Moves a waiter, if it is in line. It keeps its age.
    pub fn set_urgency(&mut self, key: Key, new: Urgency, update: PriorityUpdate) {
        let request = &mut self.requests[key.index()];
        let Request { stage: Stage::InLine, age, user, urgency: old, .. } = *request else {
            return;
        };
        request.urgency = new;
        self.ledgers.remove_waiter(user, old, age);
        self.ledgers.add_waiter(user, new, age, key);
        self.has_loss |= update == PriorityUpdate::Other;
        if old.priority != new.priority {
            self.line.remove(old.priority, age);
            self.line.insert(new.priority, age, key);
            self.offer_free_permits();
        }
    }

    #[inline]
    pub fn is_open(&self, Offer(key, serial): Offer) -> bool {
        self.requests.get(key.index()).is_some_and(|request| request.offer == Some(serial))
    }

    pub fn lapse(&mut self, offer @ Offer(key, _): Offer) {
        if self.is_open(offer) {
            let lapses = &mut self.requests[key.index()].lapses;
            *lapses = lapses.saturating_add(1);
            self.withdraw(key);
            self.offer_free_permits();
        }
    }

    #[inline]
    pub fn has_untold_offer(&self) -> bool {
        !self.untold.is_empty()
    }

    /// The next open offer whose recipient has yet to be told. The caller must tell it.
    #[inline]
    pub fn take_untold_offer(&mut self) -> Option<(Offer, Recipient)> {
        loop {
            let offer @ Offer(key, _) = self.untold.pop_front()?;
            if self.is_open(offer) {
                let request = &mut self.requests[key.index()];
                let user = request.user.filter(|_| request.is_polled_by_owner);
                let task = user.map(|user| self.ledgers.task_of(user));
                let (waker, lapses) = (request.waker.take(), request.lapses);
                return Some((offer, Recipient { waker, task, lapses }));
            }
        }
    }

    /// Tells the ledgers of the changes in the line. Returns whether any of them needs a review.
    #[inline(always)]
    pub fn update_ledgers(&mut self) -> bool {
        self.ledgers.follow(&self.line, take(&mut self.has_loss))
    }

    #[inline(always)]
    fn offer_free_permits(&mut self) {
        if self.free > 0 && !self.line.is_empty() {
            self.serve_line();
        }
    }

    fn serve_line(&mut self) {
        while self.free > 0
            && let Some(key) = self.next_in_line()
        {
            let Request { permits, offer, urgency, .. } = self.requests[key.index()];
            if permits > self.free {
                self.short = self.short.or_else(|| Some((key, now())));
                if offer.is_none() && self.line.len() > 1 {
                    self.offer(key);
                }
                return;
            }
            let key = if urgency.is_boosted { self.take_turns(key, urgency.priority) } else { key };
            self.withdraw(key);
            self.grant(key);
            self.offer(key);
        }
    }

    /// Chooses between a boosted waiter and one that has `priority` by itself. They take turns, since
    /// a holder may have a long backlog of old waiters, which its boost has raised too.
    #[cold]
    fn take_turns(&mut self, boosted: Key, priority: Priority) -> Key {
        let unboosted = |key: Key| {
            let urgency = Urgency { priority, is_boosted: false };
            let request = self.requests.get(key.index())?;
            (request.stage == Stage::InLine && request.urgency == urgency)
                .then_some((key, request.age))
        };
        let waits = |&(key, age): &(Key, u64)| unboosted(key) == Some((key, age));
        if let Some(&(key, _)) = self.overtaken.last().filter(|it| waits(it)) {
            return if self.requests[key.index()].permits <= self.free { key } else { boosted };
        }
        while self.overtaken.pop_if(|it| !waits(it)).is_some() {}
        if self.overtaken.is_empty()
            && self.ledgers.boosted_waiters(priority) < self.line.len_at(priority)
        {
            self.overtaken.extend(self.line.at(priority).filter_map(unboosted));
            self.overtaken.reverse();
        }
        boosted
    }

    #[inline]
    fn next_in_line(&mut self) -> Option<Key> {
        match self.short {
            Some((key, since)) if self.line.starvation_limit().is_reached(since, now()) => {
                Some(key)
            }
            _ => self.line.choose(now),
        }
    }

    #[inline]
    fn offer(&mut self, key: Key) {
        let serial = self.next_serial();
        self.requests[key.index()].offer = Some(serial);
        self.untold.push_back(Offer(key, serial));
    }
}

#[inline]
fn key_at(index: usize) -> Key {
    Key(NonZeroUsize::MIN.saturating_add(index))
}
