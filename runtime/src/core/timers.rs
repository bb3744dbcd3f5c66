//! The loop's deadlines, and what happens at each.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use super::ids::TaskId;
use super::{Core, Visibility, waker};
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::timer_store::{Due, TimerKey, TimerStore};

pub enum Alarm {
    Wake(Waker),
    /// Queues a callback, whose ticket disarms this if the callback goes first.
    Queue(TaskId),
    /// The runtime's own housekeeping, never user code.
    Call(Box<dyn FnOnce(&Core)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Exact,
    /// While the loop is hidden, it fires only on whole seconds.
    Throttleable,
}

#[derive(Clone, Copy, Debug)]
pub struct TimerId {
    pace: Pace,
    key: TimerKey,
}

const THROTTLED_NANOS: u64 = 1_000_000_000;

pub struct Timers {
    /// One a pace, so that hiding and showing need not touch any timer.
    stores: RefCell<[TimerStore<Alarm>; 2]>,
    /// The whole seconds count from here.
    origin: Instant,
    last_serial: Cell<u64>,
    /// Nothing fires before this.
    earliest: Cell<Instant>,
    sleepers: Cell<usize>,
    /// When the loop last looked for ripe timers.
    checked_at: Cell<Instant>,
}

impl Timers {
    pub fn new(now: Instant) -> Timers {
        Timers {
            stores: RefCell::new([TimerStore::new(now), TimerStore::new(now)]),
            origin: now,
            last_serial: Cell::new(0),
            earliest: Cell::new(Instant::NEVER),
            sleepers: Cell::new(0),
            checked_at: Cell::new(now),
        }
    }

    pub fn len(&self) -> usize {
        self.stores.borrow().iter().map(TimerStore::len).sum()
    }

    /// How many timers will wake a future.
    #[inline]
    pub fn sleepers(&self) -> usize {
        self.sleepers.get()
    }

    #[inline]
    pub fn earliest(&self) -> Instant {
        self.earliest.get()
    }

    pub(super) fn take_all(&self) -> Vec<Alarm> {
        let stores = self.stores.replace([(); 2].map(|()| TimerStore::new(self.origin)));
        self.sleepers.set(0);
        stores.into_iter().flat_map(TimerStore::into_values).collect()
    }
}

impl Core {
    #[inline]
    pub fn arm(&self, deadline: Instant, pace: Pace, alarm: Alarm) -> TimerId {
        let timers = &self.timers;
        let serial = timers.last_serial.get() + 1;
        timers.last_serial.set(serial);
        timers.sleepers.set(timers.sleepers.get() + usize::from(matches!(alarm, Alarm::Wake(_))));
        timers.earliest.set(timers.earliest.get().min(deadline));
        self.schedule.check_by(deadline);
        let key = timers.stores.borrow_mut()[pace as usize].insert(Due { deadline, serial }, alarm);
        TimerId { pace, key }
    }

    /// Harmless if the timer has fired or been disarmed.
    #[inline]
    pub fn disarm(&self, timer: TimerId) -> Option<Alarm> {
        let timers = &self.timers;
        let alarm = timers.stores.borrow_mut()[timer.pace as usize].remove(timer.key)?;
        timers.sleepers.set(timers.sleepers.get() - usize::from(matches!(alarm, Alarm::Wake(_))));
        Some(alarm)
    }

    /// Points a timer at `waker`. Returns false if it has fired.
    pub fn rewire(&self, timer: TimerId, waker: &Waker) -> bool {
        let mut waker = waker.clone();
        let mut stores = self.timers.stores.borrow_mut();
        let Some(Alarm::Wake(old)) = stores[timer.pace as usize].get_mut(timer.key) else {
            return false;
        };
        std::mem::swap(old, &mut waker);
        true
    }

    /// When the next timer fires, or `NEVER`.
    pub fn next_timer(&self) -> Instant {
        let stores = self.timers.stores.borrow();
        let mut throttleable = stores[Pace::Throttleable as usize].next_deadline();
        if self.visibility.get() == Visibility::Hidden {
            let seconds = throttleable.nanos_since(self.timers.origin).div_ceil(THROTTLED_NANOS);
            throttleable = self.timers.origin.plus_nanos(seconds.saturating_mul(THROTTLED_NANOS));
        }
        let next = stores[Pace::Exact as usize].next_deadline().min(throttleable);
        self.timers.earliest.set(next);
        self.schedule.check_by(next);
        next
    }

    /// Fires the timers that are due at `now`, which must be exact, in order.
    pub fn fire_ripe_timers(&self, now: Instant) {
        let checked_at = self.timers.checked_at.replace(now);
        if now < self.timers.earliest.get() {
            return;
        }
        while let Some((deadline, timer)) = self.first_ripe(now) {
            // A timer that was set overdue, or is throttled, has not been waiting since its deadline.
            let is_throttled =
                timer.pace == Pace::Throttleable && self.visibility.get() == Visibility::Hidden;
            let ready_at = if is_throttled { now } else { deadline.max(checked_at) };
            match self.disarm(timer) {
                Some(Alarm::Wake(waker)) => match waker::task_of(&waker, self.id) {
                    Some(task) => self.backdating(ready_at, || {
                        self.wake(task);
                        task
                    }),
                    None => self.wake_foreign(waker),
                },
                Some(Alarm::Queue(task)) => self.backdating(ready_at, || {
                    self.enqueue(task);
                    task
                }),
                Some(Alarm::Call(f)) => f(self),
                None => {}
            }
        }
        self.next_timer();
    }

    /// Whether a timer is due whose task is more urgent than `priority`, or is unknown.
    pub fn has_ripe_timer_above(&self, priority: Priority, now: Instant) -> bool {
        if now < self.timers.earliest.get() {
            return false;
        }
        let table = self.table.borrow();
        let is_above = |task| {
            let queue = table.queue_id(task);
            queue.is_some_and(|queue| table.selector.priority(queue).rank() < priority.rank())
        };
        let mut stores = self.timers.stores.borrow_mut();
        let mut stores = stores.iter_mut().zip([Pace::Exact, Pace::Throttleable]);
        stores.any(|(store, pace)| {
            store.ripe(self.ripe_until(pace, now)).any(|(_, _, alarm)| match alarm {
                Alarm::Wake(waker) => waker::task_of(waker, self.id).is_none_or(is_above),
                Alarm::Queue(task) => is_above(*task),
                Alarm::Call(_) => true,
            })
        })
    }

    fn first_ripe(&self, now: Instant) -> Option<(Instant, TimerId)> {
        let mut stores = self.timers.stores.borrow_mut();
        let first_of = |pace: Pace| {
            let (due, key, _) = stores[pace as usize].ripe(self.ripe_until(pace, now)).next()?;
            Some((due, TimerId { pace, key }))
        };
        let firsts = [Pace::Exact, Pace::Throttleable].map(first_of);
        firsts
            .into_iter()
            .flatten()
            .min_by_key(|&(due, _)| due)
            .map(|(due, timer)| (due.deadline, timer))
    }

    fn ripe_until(&self, pace: Pace, now: Instant) -> Instant {
        if pace == Pace::Exact || self.visibility.get() == Visibility::Visible {
            return now;
        }
        let elapsed = now.nanos_since(self.timers.origin);
        self.timers.origin.plus_nanos(elapsed - elapsed % THROTTLED_NANOS)
    }

    /// Wakes a waker that may be anyone's, and so may panic.
    pub fn wake_foreign(&self, waker: Waker) {
        self.isolate(std::panic::Location::caller(), || waker.wake());
    }
}
