//! The loop's deadlines, and what is to happen at each.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use super::lookout::BATCH;
use crate::core::holds::Holds;
use crate::core::tasks::TaskId;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;
use crate::ground::timer_store::{Due, TimerKey, TimerStore};

const THROTTLED_NANOS: u64 = 1_000_000_000;

/// Moving a timer within the wheel costs far less than firing one.
const MOVES_PER_PIECE: usize = 8 * BATCH;

pub enum Alarm {
    /// Wakes a future, which may be gone.
    Future(TaskId),
    /// Queues a callback, whose ticket disarms this if the callback goes first.
    Callback(TaskId),
    /// Wakes a waker that is not a task's own.
    Waker { waker: Waker, keeps_alive: bool },
    /// The runtime's own housekeeping, never user code.
    Call(Box<dyn FnOnce()>),
}

/// Each class has a store of its own, so that throttling touches no timer, and an urgent timer is
/// never buried under a burst of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerClass {
    is_throttleable: bool,
    is_urgent: bool,
}

impl TimerClass {
    const ALL: [TimerClass; 4] = [
        TimerClass::exact(Priority::Idle),
        TimerClass::exact(Priority::Control),
        TimerClass::throttleable(Priority::Idle),
        TimerClass::throttleable(Priority::Control),
    ];

    #[inline]
    pub const fn exact(priority: Priority) -> TimerClass {
        TimerClass { is_throttleable: false, is_urgent: priority.is_urgent() }
    }

    /// While timers are throttled, it fires only on whole seconds.
    pub const fn throttleable(priority: Priority) -> TimerClass {
        TimerClass { is_throttleable: true, is_urgent: priority.is_urgent() }
    }

    pub(super) fn is_urgent(self) -> bool {
        self.is_urgent
    }

    #[inline]
    fn index(self) -> usize {
        2 * usize::from(self.is_throttleable) + usize::from(self.is_urgent)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TimerId {
    class: TimerClass,
    key: TimerKey,
}

impl TimerId {
    pub fn class(self) -> TimerClass {
        self.class
    }
}

pub struct Timers {
    stores: RefCell<[TimerStore<Alarm>; TimerClass::ALL.len()]>,
    /// The whole seconds count from here.
    origin: Instant,
    is_throttled: Cell<bool>,
    last_serial: Cell<u64>,
    /// Nothing fires before this.
    earliest: Cell<Instant>,
    /// When the loop had last fired all that was ripe.
    caught_up_at: Cell<Instant>,
    liveness: Holds,
}

impl Timers {
    pub fn new(now: Instant, liveness: Holds) -> Timers {
        Timers {
            stores: RefCell::new(TimerClass::ALL.map(|_| TimerStore::new(now))),
            origin: now,
            is_throttled: Cell::new(false),
            last_serial: Cell::new(0),
            earliest: Cell::new(Instant::NEVER),
            caught_up_at: Cell::new(now),
            liveness,
        }
    }

    pub fn len(&self) -> usize {
        self.stores.borrow().iter().map(TimerStore::len).sum()
    }

    #[inline]
    pub(in crate::core) fn arm(
        &self,
        deadline: Instant,
        class: TimerClass,
        alarm: Alarm,
    ) -> TimerId {
        let serial = self.last_serial.get() + 1;
        self.last_serial.set(serial);
        self.earliest.set(self.earliest.get().min(deadline));
        self.count_in(&alarm);
        let key = self.stores.borrow_mut()[class.index()].insert(Due { deadline, serial }, alarm);
        TimerId { class, key }
    }

    /// Harmless if the timer has fired or been disarmed.
    #[inline]
    pub fn disarm(&self, timer: TimerId) -> Option<Alarm> {
        let alarm = self.stores.borrow_mut()[timer.class.index()].remove(timer.key)?;
        self.count_out(&alarm);
        Some(alarm)
    }

    /// Gives a timer another alarm. Returns false if it has fired.
    pub fn rewire(&self, timer: TimerId, mut alarm: Alarm) -> bool {
        self.count_in(&alarm);
        let mut stores = self.stores.borrow_mut();
        let old = stores[timer.class.index()].get_mut(timer.key);
        let is_armed = old.map(|old| std::mem::swap(old, &mut alarm)).is_some();
        drop(stores);
        self.count_out(&alarm);
        is_armed
    }

    /// When the next timer fires, or `NEVER`.
    pub fn next(&self) -> Instant {
        let stores = self.stores.borrow();
        let in_use = stores.iter().zip(TimerClass::ALL).filter(|(store, _)| store.len() > 0);
        let firings = in_use.map(|(store, class)| self.fires_at(class, store.next_deadline()));
        self.earliest.set(firings.min().unwrap_or(Instant::NEVER));
        self.earliest.get()
    }

    /// Shows `visit` each timer's deadline and alarm, in no order.
    pub fn survey(&self, mut visit: impl FnMut(Instant, &Alarm)) {
        self.stores
            .borrow()
            .iter()
            .flat_map(TimerStore::iter)
            .for_each(|(due, alarm)| visit(due, alarm));
    }

    pub fn take_all(&self) -> Vec<Alarm> {
        let stores = self.stores.replace(TimerClass::ALL.map(|_| TimerStore::new(self.origin)));
        let alarms = stores.into_iter().flat_map(TimerStore::into_values);
        alarms.inspect(|alarm| self.count_out(alarm)).collect()
    }

    #[inline]
    pub(super) fn earliest(&self) -> Instant {
        self.earliest.get()
    }

    pub(super) fn set_throttled(&self, is_throttled: bool) {
        self.is_throttled.set(is_throttled);
    }

    pub(super) fn set_caught_up(&self, now: Instant) {
        self.caught_up_at.set(now);
    }

    /// Does a bounded piece of the sorting that `now` calls for in the `wanted` classes. Returns
    /// whether that was all of it.
    pub(super) fn sort(&self, now: Instant, wanted: fn(TimerClass) -> bool) -> bool {
        let mut stores = self.stores.borrow_mut();
        let mut stores = stores.iter_mut().zip(TimerClass::ALL).filter(|(_, class)| wanted(*class));
        stores.all(|(store, class)| store.sort_until(self.ripe_until(class, now), MOVES_PER_PIECE))
    }

    /// Takes the first ripe timer of classes that are sorted, and says since when it has waited.
    pub(super) fn pop_ripe(
        &self,
        now: Instant,
        wanted: fn(TimerClass) -> bool,
    ) -> Option<(Alarm, Instant)> {
        let stores = self.stores.borrow();
        let first_of = |(store, class): (&TimerStore<Alarm>, TimerClass)| {
            (store.len() > 0 && wanted(class)).then_some(())?;
            let (due, key, _) = store.ripe(self.ripe_until(class, now)).next()?;
            Some((due, TimerId { class, key }))
        };
        let firsts = stores.iter().zip(TimerClass::ALL).filter_map(first_of);
        let (due, timer) = firsts.min_by_key(|&(due, _)| due)?;
        drop(stores);
        // A timer that is throttled, or was set overdue, has not been waiting since its deadline.
        let ready_at = match self.throttles(timer.class) {
            true => now,
            false => due.deadline.max(self.caught_up_at.get()),
        };
        Some((self.disarm(timer)?, ready_at))
    }

    /// Whether `matters` holds for a ripe timer, or there are too many to tell quickly.
    pub(super) fn any_ripe(&self, now: Instant, matters: impl Fn(&Alarm) -> bool) -> bool {
        !self.sort(now, |_| true) || {
            let stores = self.stores.borrow();
            let stores = stores.iter().zip(TimerClass::ALL);
            let ripe = stores.flat_map(|(store, class)| store.ripe(self.ripe_until(class, now)));
            ripe.enumerate().any(|(seen, (_, _, alarm))| seen == BATCH || matters(alarm))
        }
    }

    fn throttles(&self, class: TimerClass) -> bool {
        class.is_throttleable && self.is_throttled.get()
    }

    fn fires_at(&self, class: TimerClass, deadline: Instant) -> Instant {
        if !self.throttles(class) {
            return deadline;
        }
        let seconds = deadline.nanos_since(self.origin).div_ceil(THROTTLED_NANOS);
        self.origin.plus_nanos(seconds.saturating_mul(THROTTLED_NANOS))
    }

    fn ripe_until(&self, class: TimerClass, now: Instant) -> Instant {
        if !self.throttles(class) {
            return now;
        }
        let elapsed = now.nanos_since(self.origin);
        self.origin.plus_nanos(elapsed - elapsed % THROTTLED_NANOS)
    }

    #[inline]
    fn count_in(&self, alarm: &Alarm) {
        if let Alarm::Waker { keeps_alive: true, .. } = alarm {
            self.liveness.acquire();
        }
    }

    #[inline]
    fn count_out(&self, alarm: &Alarm) {
        if let Alarm::Waker { keeps_alive: true, .. } = alarm {
            self.liveness.release();
        }
    }
}
