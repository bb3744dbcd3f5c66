//! Node keeps a first-in, first-out list of timers for each delay, and runs all that are due in one
//! list before it turns to another.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::Web;
use crate::core::Core;
use crate::task::TaskId;
use crate::util::instant::Instant;

#[derive(Default)]
pub(super) struct Lists {
    /// The pending timers, ordered by delay and then by when they were added.
    timers: RefCell<BTreeMap<(Duration, u64), (TaskId, Instant)>>,
    last_serial: Cell<u64>,
    last_run: Cell<Option<Duration>>,
}

/// A timer's place in its list. Dropping this removes the timer from the list.
pub(super) struct Listed(Rc<Lists>, (Duration, u64));

impl Listed {
    /// Appends a timer to its list. Returns when it is due, which is never before the timers ahead
    /// of it.
    pub fn join(core: &Core, task: TaskId, delay: Duration, due: Instant) -> (Listed, Instant) {
        let lists = Web::of(core).timer_lists.clone();
        lists.last_serial.update(|serial| serial + 1);
        let key = (delay, lists.last_serial.get());
        let mut timers = lists.timers.borrow_mut();
        let due =
            timers.range((delay, 0)..key).next_back().map_or(due, |(_, ahead)| ahead.1.max(due));
        timers.insert(key, (task, due));
        drop(timers);
        (Listed(lists, key), due)
    }

    /// Removes the timer from its list, and records that this list ran last.
    pub fn run(self) {
        self.0.last_run.set(Some(self.1.0));
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.timers.borrow_mut().remove(&self.1);
    }
}

/// The head of the list whose timer has just run.
pub fn next_of_same_delay(core: &Core) -> Option<TaskId> {
    let lists = &Web::of(core).timer_lists;
    let delay = lists.last_run.take()?;
    let timers = lists.timers.borrow();
    timers.range((delay, 0)..=(delay, u64::MAX)).next().map(|(_, &(task, _))| task)
}
