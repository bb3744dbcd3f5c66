//! Priority inheritance: keeping a lock's ledgers and its loops' scheduling trees in step.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::replace;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::ledger::Ledger;
use super::offers;
use super::owner::Urgency;
use super::state::State;
use crate::core::{Core, context};
use crate::performance::WaitReason;
use crate::remote::{self, send};
use crate::sched::notify::{self, Observer, PriorityUpdate};
use crate::sched::priority::Priority;
use crate::task::{LoopId, TaskId};
use crate::util::sync::{Mutex, MutexGuard};

pub type Shared = Arc<Mutex<State>>;

/// Changes a lock's state, and then does whatever follows from that.
#[inline]
pub fn change<R>(shared: &Shared, f: impl FnOnce(&mut State) -> R) -> R {
    let mut state = shared.lock();
    let result = f(&mut state);
    if state.update_ledgers() {
        review(shared, state);
    } else if state.has_untold_offer() {
        offers::make(shared, state);
    }
    result
}

/// Reviews the current loop's ledger, and asks the other loops to review theirs.
#[inline(never)]
fn review(shared: &Shared, mut state: MutexGuard<'_, State>) {
    context::try_with(|core| {
        let mut elsewhere = Vec::new();
        for ledger in state.ledgers.iter_mut().filter(|ledger| ledger.needs_review()) {
            match core.filter(|core| core.id() == ledger.loop_id) {
                Some(core) => review_in(core, shared, ledger),
                None if replace(&mut ledger.is_review_requested, true) => {}
                None => elsewhere.push(ledger.loop_id),
            }
        }
        if elsewhere.is_empty() {
            return offers::make(shared, state);
        }
        // The requests go first, since they must not be lost if a waker panics.
        drop(state);
        for remote in elsewhere.into_iter().filter_map(remote::find) {
            let shared = shared.clone();
            send::command(&remote, move |core| {
                change_ledger(&shared, core.id(), |ledger| ledger.is_review_requested = false);
            });
        }
        offers::make(shared, shared.lock());
    });
}

fn review_in(core: &Core, shared: &Shared, ledger: &mut Ledger) {
    ledger.review(core, |task| TaskLocks::note(core, task, shared));
    if ledger.is_suspended {
        let shared = shared.clone();
        notify::defer(core, move |core| {
            change_ledger(&shared, core.id(), |ledger| ledger.is_suspended = false);
        });
    }
}

fn change_ledger(shared: &Shared, loop_id: LoopId, f: impl FnOnce(&mut Ledger)) {
    change(shared, |state| state.ledgers.of(loop_id).map(f));
}

/// The contended locks that one task holds or waits for.
struct TaskLocks {
    loop_id: LoopId,
    task: TaskId,
    /// The key is the lock's address. Locks that the task has left are removed now and then.
    locks: RefCell<BTreeMap<usize, Weak<Mutex<State>>>>,
    /// The number of locks at which that is next done.
    prune_at: Cell<usize>,
    /// The task's urgency and lowest priority, as all of those locks know them.
    known: Cell<Option<(Urgency, Priority)>>,
}

impl TaskLocks {
    /// Subscribes the lock to changes in the task's priority. The caller may hold the lock's state.
    fn note(core: &Core, task: TaskId, shared: &Shared) {
        let downcast = |observer| (observer as Rc<dyn Any>).downcast().ok();
        let this = notify::observers(core, task).into_iter().find_map(downcast);
        let this = this.unwrap_or_else(|| TaskLocks::attach(core, task));
        let mut locks = this.locks.borrow_mut();
        locks.entry(Arc::as_ptr(shared).addr()).or_insert_with(|| Arc::downgrade(shared));
        if locks.len() >= this.prune_at.get() {
            this.prune_at.set(usize::MAX);
            let this = this.clone();
            notify::defer(core, move |_| this.prune());
        }
    }

    fn attach(core: &Core, task: TaskId) -> Rc<TaskLocks> {
        let (locks, prune_at, known) = (RefCell::default(), Cell::new(8), Cell::new(None));
        let this = Rc::new(TaskLocks { loop_id: core.id(), task, locks, prune_at, known });
        notify::observe(core, task, this.clone());
        this
    }

    fn locks(&self) -> Vec<Shared> {
        self.locks.borrow().values().filter_map(Weak::upgrade).collect()
    }

    fn prune(&self) {
        let keep = |ledger: &mut Ledger| {
            let is_in_use = ledger.is_in_use_by(self.task);
            if !is_in_use {
                ledger.stop_observing(self.task);
            }
            is_in_use
        };
        let keep = |lock: Shared| lock.lock().ledgers.of(self.loop_id).is_some_and(keep);
        self.locks.borrow_mut().retain(|_, lock| lock.upgrade().is_some_and(keep));
        self.prune_at.set(2 * self.locks.borrow().len() + 8);
    }
}

impl Observer for TaskLocks {
    fn wait_reason(&self) -> Option<WaitReason> {
        let is_waiting = |lock: &Shared| {
            let has_waiters = |ledger: &mut Ledger| !ledger.waiters_in(self.task).is_empty();
            lock.lock().ledgers.of(self.loop_id).is_some_and(has_waiters)
        };
        self.locks().iter().any(is_waiting).then_some(WaitReason::Lock)
    }

    fn priority_changed(&self, core: &Core, _: TaskId, update: PriorityUpdate) {
        let Some(lowest) = core.tasks().table().lowest_priority(self.task) else { return };
        let urgency = Urgency::of(&core.tasks().table(), self.task);
        let known = self.known.replace(Some((urgency, lowest)));
        let moves_waiters = known.is_none_or(|(old, _)| old != urgency)
            || urgency.is_boosted && update == PriorityUpdate::Other;
        if !moves_waiters && known == Some((urgency, lowest)) {
            return;
        }
        for shared in self.locks() {
            change(&shared, |state| {
                let Some(ledger) = state.ledgers.of(self.loop_id) else { return };
                ledger.note_change_of(self.task);
                if moves_waiters {
                    for key in ledger.waiters_in(self.task) {
                        state.set_urgency(key, urgency, update);
                    }
                }
            });
        }
    }
}

impl Drop for TaskLocks {
    fn drop(&mut self) {
        for shared in self.locks() {
            change_ledger(&shared, self.loop_id, |ledger| ledger.stop_observing(self.task));
        }
    }
}
