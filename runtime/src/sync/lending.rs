//! Lending waiters' priorities to holders, which each loop does for its own tasks.
//!
//! Tasks that wait for each other in a cycle would keep a loan going after its waiter has left. So
//! when a lock's loan loses some support and what remains is itself borrowed, the lock lends nothing
//! until that has had its full effect, and then lends what is still asked for.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::party::{Asker, Urgency};
use super::state::{Effects, Holder, Key, Review, State};
use crate::core::scheduling::shifts;
use crate::core::tasks::{LoopTag, Shift, TaskId};
use crate::core::threads::{self, send};
use crate::core::{Core, context};
use crate::ground::priority::Priority;
use crate::ground::prune::prune_if_full;
use crate::ground::sync::Mutex;
use crate::performance::{WaitReason, Waits};

pub type Shared = Arc<Mutex<State>>;

/// Changes the state, and then does whatever follows from that.
pub fn change<R>(shared: &Shared, f: impl FnOnce(&mut State, &mut Effects) -> R) -> R {
    let mut effects = Effects::default();
    let result = f(&mut shared.lock(), &mut effects);
    for (owner, review) in effects.reviews.drain(..) {
        context::try_with(|core| match core {
            Some(core) if core.id().tag() == owner => carry_out(core, shared, review),
            _ => review_elsewhere(owner, shared, review),
        });
    }
    for waker in effects.woken.drain(..) {
        context::isolate_if_inside(std::panic::Location::caller(), || waker.wake());
    }
    result
}

fn review_elsewhere(owner: LoopTag, shared: &Shared, review: Review) {
    if let Some(remote) = threads::find_tag(owner) {
        let shared = shared.clone();
        send::command(&remote, move |core| carry_out(core, &shared, review));
    }
}

fn carry_out(core: &Core, shared: &Shared, review: Review) {
    match review {
        Review::Waiters(shift) => review_waiters(core, shared, shift),
        Review::Holder(key) => review_holder(core, shared, key),
        Review::Withdraw(task, priority) => core.tasks().exchange_loan(task, Some(priority), None),
    }
    shifts::announce(core);
}

fn review_waiters(core: &Core, shared: &Shared, shift: Shift) {
    let (owner, mut state) = (core.id().tag(), shared.lock());
    let Some(ledger) = state.ledgers.get_mut(&owner) else { return };
    let suspends = shift == Shift::Other && ledger.lent.is_some() && ledger.rests_on_loans();
    ledger.is_suspended |= suspends;
    let wanted = ledger.most_urgent().filter(|_| !ledger.is_suspended);
    let has_changed = std::mem::replace(&mut ledger.lent, wanted) != wanted;
    if wanted.is_none() && !ledger.is_suspended {
        state.ledgers.remove(&owner);
    }
    let holders = has_changed.then(|| state.holders()).into_iter().flatten();
    let stand_ins: Vec<_> =
        holders.filter_map(|(key, holder)| Some((lend(core, holder, wanted)?, key))).collect();
    drop(state);
    for (task, key) in stand_ins {
        Claims::add(core, task, shared, Claim::Holding(key));
    }
    if suspends {
        let shared = shared.clone();
        shifts::after_announcing(core, move |core| {
            shared.lock().ledgers.entry(owner).or_default().is_suspended = false;
            review_waiters(core, &shared, Shift::Raised);
        });
    }
}

fn review_holder(core: &Core, shared: &Shared, key: Key) {
    let mut state = shared.lock();
    let lent = state.ledgers.get(&core.id().tag()).and_then(|ledger| ledger.lent);
    let stand_in = state.holder(key).and_then(|holder| lend(core, holder, lent));
    drop(state);
    if let Some(task) = stand_in {
        Claims::add(core, task, shared, Claim::Holding(key));
    }
}

/// Makes `wanted` the loan of a holder in this loop. Returns the borrower if it is a stand-in that
/// had none, since the loan must move to its principal when it ends.
fn lend(core: &Core, holder: &mut Holder, wanted: Option<Priority>) -> Option<TaskId> {
    let (tasks, party) =
        (core.tasks(), holder.party.filter(|party| party.owner == core.id().tag())?);
    let borrower =
        [party.task, party.principal].into_iter().find(|&task| tasks.priority(task).is_some());
    // An earlier borrower has ended, and its loan with it.
    let old = holder.loan.filter(|&(task, _)| Some(task) == borrower).map(|(_, priority)| priority);
    holder.loan = borrower.zip(wanted);
    let borrower = borrower.filter(|_| old != wanted)?;
    tasks.exchange_loan(borrower, old, wanted);
    (borrower != party.principal && old.is_none()).then_some(borrower)
}

/// Has the waiter's place in the line follow the priority of its task.
pub fn follow(core: &Core, task: TaskId, shared: &Shared, waiter: Key) {
    Claims::add(core, task, shared, Claim::Waiting(waiter));
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Waiting(Key),
    Holding(Key),
}

/// What a task waits for, and what a stand-in holds. A claim ends unannounced, on any thread.
struct Claims {
    task: TaskId,
    list: RefCell<Vec<(Weak<Mutex<State>>, Claim)>>,
    /// As of the last change, and `None` if a waiter has joined with another since.
    urgency: Cell<Option<Urgency>>,
}

impl Claims {
    fn add(core: &Core, task: TaskId, shared: &Shared, claim: Claim) {
        let claims = core.tasks().attachment(task).unwrap_or_else(|| {
            let claims =
                Rc::new(Claims { task, list: RefCell::default(), urgency: Cell::new(None) });
            let watched = Rc::downgrade(&claims);
            core.tasks().attach(task, claims.clone());
            let surveyed = watched.clone();
            core.tasks().attach(task, Waits(Rc::new(move || surveyed.upgrade()?.wait())));
            core.tasks().watch(task, move |shift| {
                watched
                    .upgrade()
                    .inspect(|claims| context::current(|core| claims.rank_anew(core, shift)));
            });
            claims
        });
        claims.urgency.update(|last| last.filter(|_| last == Urgency::of(core, task)));
        let mut list = claims.list.borrow_mut();
        let is_same =
            |(lock, old): &(Weak<_>, Claim)| *old == claim && lock.as_ptr() == Arc::as_ptr(shared);
        if !list.last().is_some_and(is_same) {
            prune_if_full(&mut list, |(lock, claim)| !claim.stands(lock));
            list.push((Arc::downgrade(shared), claim));
        }
    }

    fn wait(&self) -> Option<WaitReason> {
        let is_waiting = |(lock, claim): &(Weak<_>, Claim)| {
            matches!(claim, Claim::Waiting(_)) && claim.stands(lock)
        };
        self.list.borrow().iter().any(is_waiting).then_some(WaitReason::Lock)
    }

    fn rank_anew(&self, core: &Core, shift: Shift) {
        let Some(urgency) = Urgency::of(core, self.task) else { return };
        // A task with many waiters would otherwise visit them all for each loan that changes nothing.
        if self.urgency.replace(Some(urgency)) == Some(urgency) && !urgency.is_borrowed {
            return;
        }
        let claims = self.list.borrow().clone();
        for (lock, claim) in claims {
            let (Some(shared), Claim::Waiting(key)) = (lock.upgrade(), claim) else { continue };
            change(&shared, |state, effects| {
                let is_ours =
                    |asker: &Asker| asker.party.is_some_and(|party| party.task == self.task);
                if let Some(asker) = state.asker(key).filter(is_ours) {
                    state.set_asker(key, Asker { urgency, ..asker }, shift, effects);
                }
            });
        }
    }
}

impl Claim {
    fn stands(self, lock: &Weak<Mutex<State>>) -> bool {
        lock.upgrade().is_some_and(|shared| match self {
            Claim::Waiting(key) => shared.lock().asker(key).is_some(),
            Claim::Holding(key) => shared.lock().holder(key).is_some(),
        })
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        for (lock, claim) in self.list.take() {
            if let (Some(shared), Claim::Holding(key)) = (lock.upgrade(), claim) {
                context::current(|core| carry_out(core, &shared, Review::Holder(key)));
            }
        }
    }
}
