//! The loop's deadlines, and what is to happen at each.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use super::next_check::BATCH;
use crate::core::keep_alive::KeepAliveCount;
use crate::reactor::timer_store::{Due, TimerKey, TimerStore};
use crate::sched::priority::Priority;
use crate::task::{TaskId, WakerId};
use crate::util::instant::Instant;
use crate::util::optional::Optional;

const THROTTLED_NANOS: u64 = 1_000_000_000;

/// Moving a timer within the wheel costs far less than firing one.
const MOVES_PER_BATCH: usize = 8 * BATCH;

/// To share a wake-up, a timer may be late by this fraction of its delay, up to the longest slack.
const PARTS_OF_DELAY: u64 = 32;
const LONGEST_SLACK_NANOS: u64 = 900_000;

pub enum Alarm {
    /// Wakes a future, which may be gone.
    Future(WakerId),
    /// Queues a callback. Its `CallbackTask` disarms this timer if the callback is dropped first.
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

    /// The class of a timer that fires only on whole seconds while timers are throttled.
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

struct Timer {
    alarm: Alarm,
    /// How late it may fire, to share a wake-up.
    slack_nanos: u64,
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
    stores: RefCell<[TimerStore<Timer>; TimerClass::ALL.len()]>,
    /// Throttled timers fire at whole seconds from this time.
    origin: Instant,
    is_throttled: Cell<bool>,
    last_serial: Cell<u64>,
    /// No timer fires before this time.
    earliest: Cell<Instant>,
    /// When the loop last finished firing all expired timers.
    caught_up_at: Cell<Instant>,
    liveness: KeepAliveCount,
}

impl Timers {
    pub fn new(now: Instant, liveness: KeepAliveCount) -> Timers {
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
    pub fn arm(&self, now: Instant, deadline: Instant, class: TimerClass, alarm: Alarm) -> TimerId {
        Optional::Timers.turn_on();
        let serial = self.last_serial.get() + 1;
        self.last_serial.set(serial);
        self.earliest.set(self.earliest.get().min(deadline));
        self.count_in(&alarm);
        let slack_nanos = (deadline.nanos_since(now) / PARTS_OF_DELAY).min(LONGEST_SLACK_NANOS);
        let timer = Timer { alarm, slack_nanos };
        let key = self.stores.borrow_mut()[class.index()].insert(Due { deadline, serial }, timer);
        TimerId { class, key }
    }

    /// Cancels a timer and returns its alarm, unless it has already fired or been disarmed.
    #[inline]
    pub fn disarm(&self, timer: TimerId) -> Option<Alarm> {
        let alarm = self.stores.borrow_mut()[timer.class.index()].remove(timer.key)?.alarm;
        self.count_out(&alarm);
        Some(alarm)
    }

    /// Gives a timer another alarm. Returns false if it has fired.
    pub fn replace_alarm(&self, timer: TimerId, mut alarm: Alarm) -> bool {
        self.count_in(&alarm);
        let mut stores = self.stores.borrow_mut();
        let old = stores[timer.class.index()].get_mut(timer.key);
        let is_armed = old.is_some();
        if let Some(old) = old {
            std::mem::swap(&mut old.alarm, &mut alarm);
        }
        drop(stores);
        self.count_out(&alarm);
        is_armed
    }

    /// When the next timer fires, or `NEVER`.
    pub fn next(&self) -> Instant {
        if !Optional::Timers.may_be_on() {
            return Instant::NEVER;
        }
        let stores = self.stores.borrow();
        let in_use = stores.iter().zip(TimerClass::ALL).filter(|(store, _)| store.len() > 0);
        let firings = in_use.map(|(store, class)| self.fires_at(class, store.next_deadline()));
        self.earliest.set(firings.min().unwrap_or(Instant::NEVER));
        self.earliest.get()
    }

    /// When to wake so that the next timers share one wake-up: the last deadline within the slack
    /// of every earlier timer. The result is always a deadline, so a lone timer is exact.
    pub(super) fn next_shared(&self, now: Instant) -> Instant {
        let mut stores = self.stores.borrow_mut();
        let in_use = stores.iter_mut().zip(TimerClass::ALL).filter(|(store, _)| store.len() > 0);
        let wake_for = |(store, class): (&mut TimerStore<Timer>, TimerClass)| {
            let first = self.fires_at(class, store.next_deadline());
            let horizon = first.plus_nanos(LONGEST_SLACK_NANOS);
            // Turning the wheel far ahead would have every new timer sorted.
            let is_near = first.nanos_since(now) <= 2 * LONGEST_SLACK_NANOS;
            if class.is_urgent || self.throttles(class) || !is_near {
                return first;
            }
            if !store.sort_until(horizon, MOVES_PER_BATCH) {
                return now;
            }
            let (mut wake, mut latest) = (None, horizon);
            for (due, _, timer) in store.expired(horizon) {
                if due.deadline > latest {
                    break;
                }
                wake = Some(due.deadline);
                latest = latest.min(due.deadline.plus_nanos(timer.slack_nanos));
            }
            wake.unwrap_or_else(|| store.next_deadline())
        };
        in_use.map(wake_for).min().unwrap_or(Instant::NEVER)
    }

    /// Calls `visit` with each timer's deadline and alarm, in no particular order.
    pub fn survey(&self, mut visit: impl FnMut(Instant, &Alarm)) {
        for (deadline, timer) in self.stores.borrow().iter().flat_map(TimerStore::iter) {
            visit(deadline, &timer.alarm);
        }
    }

    pub fn take_all(&self) -> Vec<Alarm> {
        let stores = self.stores.replace(TimerClass::ALL.map(|_| TimerStore::new(self.origin)));
        let timers = stores.into_iter().flat_map(TimerStore::into_values);
        let alarms: Vec<_> = timers.map(|timer| timer.alarm).collect();
        for alarm in &alarms {
            self.count_out(alarm);
        }
        alarms
    }

    #[inline]
    pub(super) fn earliest(&self) -> Instant {
        self.earliest.get()
    }

    #[inline]
    pub(super) fn may_be_due(&self, now: Instant) -> bool {
        Optional::Timers.may_be_on() && now >= self.earliest()
    }

    pub(super) fn set_throttled(&self, is_throttled: bool) {
        self.is_throttled.set(is_throttled);
    }

    pub(super) fn set_caught_up(&self, now: Instant) {
        self.caught_up_at.set(now);
    }

    /// Does a bounded amount of the sorting that `now` needs in the `wanted` classes. Returns
    /// whether the sorting is complete.
    pub(super) fn sort(&self, now: Instant, wanted: fn(TimerClass) -> bool) -> bool {
        let mut stores = self.stores.borrow_mut();
        let mut stores = stores.iter_mut().zip(TimerClass::ALL).filter(|(_, class)| wanted(*class));
        stores
            .all(|(store, class)| store.sort_until(self.expired_until(class, now), MOVES_PER_BATCH))
    }

    /// Takes the first expired timer of the `wanted` classes, which must be sorted, with the time
    /// at which it became ready.
    pub(super) fn pop_expired(
        &self,
        now: Instant,
        wanted: fn(TimerClass) -> bool,
    ) -> Option<(Alarm, Instant)> {
        let stores = self.stores.borrow();
        let first_of = |(store, class): (&TimerStore<Timer>, TimerClass)| {
            if store.len() == 0 || !wanted(class) {
                return None;
            }
            let (due, key) = store.first_expired(self.expired_until(class, now))?;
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

    /// Whether `matters` holds for an expired timer, or there are too many to tell quickly.
    pub(super) fn any_expired(&self, now: Instant, matters: impl Fn(&Alarm) -> bool) -> bool {
        !self.sort(now, |_| true) || {
            let stores = self.stores.borrow();
            let stores = stores.iter().zip(TimerClass::ALL);
            let expired =
                stores.flat_map(|(store, class)| store.expired(self.expired_until(class, now)));
            expired.enumerate().any(|(seen, (_, _, timer))| seen == BATCH || matters(&timer.alarm))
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

    fn expired_until(&self, class: TimerClass, now: Instant) -> Instant {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// When a loop that sleeps at `now` wakes, for timers that were set at zero. All times are in
    /// µs.
    fn wake(priority: Priority, deadlines: &[u64], now: u64) -> u64 {
        let at = |micros: u64| Instant::from_nanos(micros * 1_000);
        let timers = Timers::new(at(0), KeepAliveCount::default());
        for &deadline in deadlines {
            let alarm = Alarm::Call(Box::new(|| ()));
            timers.arm(at(0), at(deadline), TimerClass::exact(priority), alarm);
        }
        timers.next_shared(at(now)).as_nanos() / 1_000
    }

    #[test]
    fn a_timer_waits_only_for_a_neighbour_within_its_slack() {
        let usual = Priority::UserVisible;
        assert_eq!(wake(usual, &[100_000], 99_000), 100_000);
        assert_eq!(wake(usual, &[100_000, 100_400, 100_900, 100_901], 99_000), 100_900);
        assert_eq!(wake(usual, &[100_000, 100_901], 99_000), 100_000);
        assert_eq!(wake(usual, &[3_200, 3_300, 3_301], 3_000), 3_300);
        assert_eq!(wake(Priority::Input, &[100_000, 100_001], 99_000), 100_000);
    }
}
