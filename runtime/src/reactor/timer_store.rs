//! Pending timers: constant time to arm and cancel, and exact order at expiry.
//!
//! Most timers are cancelled long before they are due, so they wait unsorted in a hierarchical
//! wheel. Time is cut into ticks, and a tick's number into digits. A timer's bucket is named by
//! the highest digit in which its tick differs from the cursor, so buckets in index order are in
//! time order. When a bucket's time comes its timers move to finer buckets, and in the end to
//! `near`, which is sorted.

use std::cmp::Reverse;

use slab::Slab;

use crate::sys::HAS_FAST_PATHS;
use crate::util::instant::Instant;
use crate::util::mostly_sorted::MostlySorted;

/// A tick is 65 µs, so that few timers share one.
const TICK_BITS: u32 = 16;
const DIGIT_BITS: u32 = 6;
const BUCKETS_PER_LEVEL: usize = 1 << DIGIT_BITS;
const LEVELS: usize = (u64::BITS - TICK_BITS).div_ceil(DIGIT_BITS) as usize;

/// The largest bucket that is searched for its exact earliest deadline.
const SEARCH_LIMIT: usize = 64;

/// The largest bucket that is sorted at once.
const SORT_LIMIT: usize = 512;

/// The order of expiry: by deadline, and then by the order of arming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Due {
    pub deadline: Instant,
    pub serial: u64,
}

/// Identifies one timer. Serials are never reused, so a stale key matches no timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerKey {
    index: usize,
    serial: u64,
}

struct Timer<T> {
    due: Due,
    place: Place,
    value: T,
}

#[derive(Clone, Copy)]
enum Place {
    Near,
    Bucket { bucket: u16, position: u32 },
}

struct Bucket {
    timers: Vec<usize>,
    /// A lower bound on the deadlines in this bucket. Cancelling a timer does not raise it.
    lower_bound: Instant,
}

pub struct TimerStore<T> {
    timers: Slab<Timer<T>>,
    /// The timers whose tick is at or before the cursor.
    near: MostlySorted<Due, usize>,
    buckets: Vec<Bucket>,
    /// For each level, a bit for each bucket that holds timers.
    occupied: [u64; LEVELS],
    /// Ticks count from here, so that the store behaves the same on every run.
    origin: Instant,
    cursor: u64,
    /// The bucket whose timers have been only partly moved to finer buckets.
    draining: Option<usize>,
}

impl<T> TimerStore<T> {
    pub fn new(now: Instant) -> Self {
        TimerStore {
            timers: Slab::new(),
            near: MostlySorted::default(),
            buckets: Vec::new(),
            occupied: [0; LEVELS],
            origin: now,
            cursor: 0,
            draining: None,
        }
    }

    pub fn len(&self) -> usize {
        self.timers.len()
    }

    #[inline]
    pub fn insert(&mut self, due: Due, value: T) -> TimerKey {
        let index = self.timers.insert(Timer { due, place: Place::Near, value });
        self.timers[index].place = self.file(index, due);
        TimerKey { index, serial: due.serial }
    }

    #[inline]
    pub fn get_mut(&mut self, key: TimerKey) -> Option<&mut T> {
        let timer = self.timers.get_mut(key.index)?;
        (timer.due.serial == key.serial).then_some(&mut timer.value)
    }

    #[inline]
    pub fn remove(&mut self, key: TimerKey) -> Option<T> {
        self.get_mut(key)?;
        let timer = self.timers.remove(key.index);
        match timer.place {
            Place::Near => drop(self.near.remove(timer.due)),
            Place::Bucket { bucket, position } => {
                let timers = &mut self.buckets[usize::from(bucket)].timers;
                timers.swap_remove(position as usize);
                match timers.get(position as usize) {
                    Some(&moved) => self.timers[moved].place = timer.place,
                    None if timers.is_empty() => self.mark_empty(usize::from(bucket)),
                    None => {}
                }
            }
        }
        Some(timer.value)
    }

    /// The earliest deadline, or `NEVER`. Among many distant timers it may be too early, which
    /// costs one needless wake-up that sorts them more finely.
    pub fn next_deadline(&self) -> Instant {
        if self.draining.is_some() {
            return self.origin;
        }
        if let Some((due, _)) = self.near.first() {
            return due.deadline;
        }
        let Some(bucket) = self.first_bucket().map(|bucket| &self.buckets[bucket]) else {
            return Instant::NEVER;
        };
        if bucket.timers.len() > SEARCH_LIMIT {
            return bucket.lower_bound;
        }
        let deadlines = bucket.timers.iter().map(|&index| self.timers[index].due.deadline);
        deadlines.min().unwrap_or(Instant::NEVER)
    }

    /// The first timer that `expired` would give.
    #[inline]
    pub fn first_expired(&self, now: Instant) -> Option<(Due, TimerKey)> {
        let (due, index) = self.near.first().filter(|(due, _)| due.deadline <= now)?;
        Some((due, TimerKey { index, serial: due.serial }))
    }

    /// The timers that are due at `now`, in order, without removing them. The store must be sorted
    /// up to `now`.
    #[inline]
    pub fn expired(&self, now: Instant) -> impl Iterator<Item = (Due, TimerKey, &T)> {
        let timers = &self.timers;
        self.near
            .iter()
            .take_while(move |(due, _)| due.deadline <= now)
            .map(|(due, index)| (due, TimerKey { index, serial: due.serial }, &timers[index].value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Instant, &T)> {
        self.timers.iter().map(|(_, timer)| (timer.due.deadline, &timer.value))
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.timers.into_iter().map(|(_, timer)| timer.value)
    }

    /// Turns the wheel to `now`, moving at most `moves` timers. Returns whether it got there.
    pub fn sort_until(&mut self, now: Instant, mut moves: usize) -> bool {
        let tick = self.tick_of(now);
        while let Some(bucket) = self.draining.take().or_else(|| self.open_bucket_by(tick)) {
            self.sort_if_finest(bucket);
            while let Some(&index) = self.buckets[bucket].timers.last() {
                if moves == 0 {
                    self.draining = Some(bucket);
                    return false;
                }
                moves -= 1;
                self.buckets[bucket].timers.pop();
                self.timers[index].place = self.file(index, self.timers[index].due);
            }
            self.mark_empty(bucket);
        }
        self.cursor = self.cursor.max(tick);
        true
    }

    /// Orders a bucket latest first, so that its timers are popped into `near` in order, which is
    /// cheap.
    fn sort_if_finest(&mut self, bucket: usize) {
        let (timers, indices) = (&mut self.timers, &mut self.buckets[bucket].timers);
        if HAS_FAST_PATHS && bucket < BUCKETS_PER_LEVEL && (2..=SORT_LIMIT).contains(&indices.len())
        {
            indices.sort_unstable_by_key(|&index| Reverse(timers[index].due));
            for (position, &index) in (0..).zip(&*indices) {
                timers[index].place = Place::Bucket { bucket: bucket as u16, position };
            }
        }
    }

    /// Moves the cursor to the first bucket, if that begins by `tick`. No timer joins it after that.
    fn open_bucket_by(&mut self, tick: u64) -> Option<usize> {
        let bucket = self.first_bucket()?;
        let finer_bits = (bucket / BUCKETS_PER_LEVEL) as u32 * DIGIT_BITS;
        let first_tick = self.tick_of(self.buckets[bucket].lower_bound) >> finer_bits << finer_bits;
        (first_tick <= tick).then(|| self.cursor = first_tick).and(Some(bucket))
    }

    #[inline]
    fn tick_of(&self, instant: Instant) -> u64 {
        instant.nanos_since(self.origin) >> TICK_BITS
    }

    #[inline]
    fn file(&mut self, index: usize, due: Due) -> Place {
        let tick = self.tick_of(due.deadline);
        if tick <= self.cursor {
            self.near.insert(due, index);
            return Place::Near;
        }
        let level = (tick ^ self.cursor).ilog2() / DIGIT_BITS;
        let digit = (tick >> (level * DIGIT_BITS)) as usize % BUCKETS_PER_LEVEL;
        let number = level as usize * BUCKETS_PER_LEVEL + digit;
        if number >= self.buckets.len() {
            let empty = || Bucket { timers: Vec::new(), lower_bound: Instant::NEVER };
            self.buckets.resize_with(number + 1, empty);
        }
        self.occupied[level as usize] |= 1 << digit;
        let bucket = &mut self.buckets[number];
        let position = u32::try_from(bucket.timers.len()).expect("frameloop: over 2^32 timers");
        bucket.lower_bound = bucket.lower_bound.min(due.deadline);
        bucket.timers.push(index);
        Place::Bucket { bucket: number as u16, position }
    }

    fn first_bucket(&self) -> Option<usize> {
        let level = self.occupied.iter().position(|&bits| bits != 0)?;
        Some(level * BUCKETS_PER_LEVEL + self.occupied[level].trailing_zeros() as usize)
    }

    fn mark_empty(&mut self, bucket: usize) {
        // Each bucket comes round again, so only a small allocation is worth keeping.
        self.buckets[bucket].timers.shrink_to(SEARCH_LIMIT);
        self.buckets[bucket].lower_bound = Instant::NEVER;
        self.occupied[bucket / BUCKETS_PER_LEVEL] &= !(1 << (bucket % BUCKETS_PER_LEVEL));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Debug)]
    enum Step {
        Arm {
            delay: u64,
        },
        ArmOverdue {
            by: u64,
        },
        Cancel(Index),
        Advance(u64),
        /// Leaves the sorting unfinished.
        Begin(u64),
    }

    /// Spread over every level of the wheel.
    fn span() -> impl Strategy<Value = u64> {
        (any::<u64>(), 8..64_u32).prop_map(|(bits, shift)| bits >> shift)
    }

    fn step() -> impl Strategy<Value = Step> {
        prop_oneof![
            6 => span().prop_map(|delay| Step::Arm { delay }),
            1 => Just(Step::Arm { delay: u64::MAX }),
            1 => span().prop_map(|by| Step::ArmOverdue { by }),
            2 => any::<Index>().prop_map(Step::Cancel),
            2 => span().prop_map(|nanos| Step::Advance(nanos >> 4)),
            1 => span().prop_map(|nanos| Step::Begin(nanos >> 4)),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn behaves_like_a_sorted_list(steps in prop::collection::vec(step(), 0..200)) {
            let mut now = Instant::from_nanos((1 << 60) + 12_345);
            let mut store = TimerStore::new(now);
            let mut pending: Vec<Due> = Vec::new();
            let mut keys = Vec::new();

            for step in steps {
                let mut arm = |deadline| {
                    let due = Due { deadline, serial: keys.len() as u64 };
                    keys.push((store.insert(due, due), due));
                    pending.push(due);
                    pending.sort();
                };
                match step {
                    Step::Arm { delay } => arm(now.plus_nanos(delay)),
                    Step::ArmOverdue { by } => arm(Instant::from_nanos(now.as_nanos() - by)),
                    Step::Cancel(_) if keys.is_empty() => {}
                    Step::Cancel(which) => {
                        let (key, due) = *which.get(&keys);
                        let expected = pending.binary_search(&due).ok().map(|i| pending.remove(i));
                        prop_assert_eq!(store.remove(key), expected);
                    }
                    Step::Begin(nanos) => {
                        now = now.plus_nanos(nanos);
                        store.sort_until(now, 1);
                    }
                    Step::Advance(nanos) => {
                        now = now.plus_nanos(nanos);
                        let count = pending.partition_point(|due| due.deadline <= now);
                        while !store.sort_until(now, 3) {}
                        let expired: Vec<_> = store.expired(now).map(|(_, key, _)| key).collect();
                        let fired: Vec<_> = expired.into_iter().flat_map(|k| store.remove(k)).collect();
                        prop_assert_eq!(fired, pending.drain(..count).collect::<Vec<_>>());
                        prop_assert!(store.next_deadline() > now);
                    }
                }
                let earliest = pending.first().map_or(Instant::NEVER, |due| due.deadline);
                prop_assert_eq!(store.len(), pending.len());
                if store.draining.is_some() {
                    prop_assert!(store.next_deadline() <= now);
                    continue;
                }
                prop_assert!(store.next_deadline() <= earliest);
                prop_assert!(store.next_deadline() == earliest || pending.len() > SEARCH_LIMIT);
            }
            let mut left: Vec<_> = store.into_values().collect();
            left.sort();
            prop_assert_eq!(left, pending);
        }
    }

    fn at(nanos: u64) -> Due {
        Due { deadline: Instant::from_nanos(nanos), serial: nanos }
    }

    #[test]
    fn only_a_crowded_bucket_gives_its_lower_bound() {
        const FAR: u64 = 1 << 40;
        let mut store = TimerStore::new(Instant::ZERO);
        let nanos = FAR..FAR + SEARCH_LIMIT as u64 + 2;
        let keys: Vec<_> = nanos.map(|nanos| store.insert(at(nanos), ())).collect();
        store.remove(keys[0]);
        assert_eq!(store.next_deadline(), at(FAR).deadline);
        store.remove(keys[1]);
        assert_eq!(store.next_deadline(), at(FAR + 2).deadline);
    }

    #[test]
    fn distant_timers_are_not_sorted_and_cancelled_ones_leave_nothing() {
        let mut store = TimerStore::new(Instant::ZERO);
        store.insert(at(1 << 30), ());
        for nanos in (1 << 40)..(1 << 40) + 10_000 {
            let key = store.insert(at(nanos), ());
            store.remove(key);
        }
        assert!(store.sort_until(Instant::from_nanos(1 << 29), 0));
        assert!(store.near.is_empty());
        assert!(store.timers.capacity() < 10);
        assert_eq!(store.buckets.iter().map(|bucket| bucket.timers.len()).sum::<usize>(), 1);
    }

    #[test]
    fn a_timer_can_be_cancelled_while_its_bucket_is_half_moved() {
        const TICK: u64 = 1 << TICK_BITS;
        let (mut store, now) = (TimerStore::new(Instant::ZERO), Instant::from_nanos(2 * TICK));
        let keys = [0, 1, 2, 3].map(|n| store.insert(at(TICK + n), n));
        assert!(!store.sort_until(now, 1));
        assert_eq!(store.remove(keys[1]), Some(1));
        assert!(store.sort_until(now, 2));
        assert_eq!(store.expired(now).map(|(.., &n)| n).collect::<Vec<_>>(), [0, 2, 3]);
    }
}
