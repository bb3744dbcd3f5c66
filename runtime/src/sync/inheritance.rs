//! Priority inheritance: keeping a lock's ledgers and its loops' scheduling trees in step.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::offers;
use super::owner::{Urgency, Waiter};
use super::state::{Effects, State};
use crate::core::{Core, context};
use crate::performance::{WaitReason, Waits};
use crate::remote::{self, send};
use crate::sched::priority::Priority;
use crate::sched::{PriorityUpdate, notify};
use crate::task::{LoopId, TaskId};
use crate::util::sync::Mutex;

pub type Shared = Arc<Mutex<State>>;

/// Changes a lock's state, and then does whatever follows from that.
pub fn change<R>(shared: &Shared, f: impl FnOnce(&mut State, &mut Effects) -> R) -> R {
    context::try_with(|core| {
        let (mut state, mut effects) = (shared.lock(), Effects::default());
        let result = f(&mut state, &mut effects);
        let mut elsewhere = Vec::new();
        for (loop_id, ledger) in state.ledgers.iter_mut().filter(|(_, it)| it.needs_review()) {
            let Some(core) = core.filter(|core| core.id() == *loop_id) else {
                if !std::mem::replace(&mut ledger.is_review_requested, true) {
                    elsewhere.push(*loop_id);
                }
                continue;
            };
            if ledger.review(core, |task| TaskLocks::note(core, task, shared)) {
                end_suspension_later(core, shared.clone());
            }
        }
        drop(state);
        for loop_id in elsewhere {
            request_review(loop_id, shared.clone());
        }
        if let Some((offer, waker)) = effects.first_offer {
            offers::make(core, shared, offer, waker);
            for (offer, waker) in effects.more_offers {
                offers::make(core, shared, offer, waker);
            }
        }
        if let Some(core) = core {
            notify::flush(core);
        }
        result
    })
}

fn end_suspension_later(core: &Core, shared: Shared) {
    notify::defer(core, move |core| {
        change(&shared, |state, _| {
            if let Some(ledger) = state.ledger(core.id()) {
                ledger.is_suspended = false;
            }
        });
    });
}

fn request_review(loop_id: LoopId, shared: Shared) {
    if let Some(remote) = remote::find(loop_id) {
        send::command(&remote, move |_| {
            change(&shared, |state, _| {
                if let Some(ledger) = state.ledger(loop_id) {
                    ledger.is_review_requested = false;
                }
            });
        });
    }
}

/// The contended locks that one task holds or waits for. It is attached to the task.
struct TaskLocks {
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
        let this = core.tasks().attachment(task).unwrap_or_else(|| TaskLocks::attach(core, task));
        let mut locks = this.locks.borrow_mut();
        locks.entry(Arc::as_ptr(shared).addr()).or_insert_with(|| Arc::downgrade(shared));
        if locks.len() >= this.prune_at.get() {
            this.prune_at.set(usize::MAX);
            let this = this.clone();
            notify::defer(core, move |core| this.prune(core));
        }
    }

    fn attach(core: &Core, task: TaskId) -> Rc<TaskLocks> {
        let (locks, prune_at, known) = (RefCell::default(), Cell::new(8), Cell::new(None));
        let this = Rc::new(TaskLocks { task, locks, prune_at, known });
        let (observed, surveyed) = (Rc::downgrade(&this), Rc::downgrade(&this));
        core.tasks().attach(task, this.clone());
        core.tasks().attach(task, Waits(Rc::new(move || surveyed.upgrade()?.wait())));
        notify::observe(core, task, move |core, update| {
            if let Some(this) = observed.upgrade() {
                this.pass_on(core, update);
            }
        });
        this
    }

    fn priorities(&self, core: &Core) -> Option<(Urgency, Priority)> {
        let lowest = core.tasks().table().lowest_priority(self.task)?;
        Some((Urgency::of(core, self.task), lowest))
    }

    fn locks(&self) -> Vec<Shared> {
        self.locks.borrow().values().filter_map(Weak::upgrade).collect()
    }

    fn prune(&self, core: &Core) {
        let is_involved = |lock: Shared| {
            lock.lock().ledger(core.id()).is_some_and(|ledger| !ledger.forget_if_idle(self.task))
        };
        self.locks.borrow_mut().retain(|_, lock| lock.upgrade().is_some_and(is_involved));
        self.prune_at.set(2 * self.locks.borrow().len() + 8);
    }

    fn wait(&self) -> Option<WaitReason> {
        let loop_id = context::current(Core::id);
        let is_waiting = |lock: &Shared| {
            lock.lock()
                .ledger(loop_id)
                .is_some_and(|ledger| ledger.waiters_in(self.task).next().is_some())
        };
        self.locks().iter().any(is_waiting).then_some(WaitReason::Lock)
    }

    /// Passes a change of the task's priority on to its locks.
    fn pass_on(&self, core: &Core, update: PriorityUpdate) {
        let Some((urgency, lowest)) = self.priorities(core) else { return };
        let known = self.known.replace(Some((urgency, lowest)));
        let moves_waiters = known.is_none_or(|(old, _)| old != urgency)
            || urgency.is_boosted && update == PriorityUpdate::Other;
        if !moves_waiters && known == Some((urgency, lowest)) {
            return;
        }
        for shared in self.locks() {
            change(&shared, |state, effects| {
                let Some(ledger) = state.ledger(core.id()) else { return };
                ledger.note_change_of(self.task);
                let waiters = ledger.waiters_in(self.task).take_while(|_| moves_waiters);
                for slot in waiters.collect::<Vec<_>>() {
                    state.set_waiter(
                        slot,
                        Waiter { urgency, ..state.waiter(slot) },
                        update,
                        effects,
                    );
                }
            });
        }
    }
}

impl Drop for TaskLocks {
    fn drop(&mut self) {
        let task = self.task;
        for shared in self.locks() {
            change(&shared, |state, _| {
                if let Some(ledger) = state.ledger(context::current(Core::id)) {
                    ledger.note_change_of(task);
                }
            });
        }
    }
}
