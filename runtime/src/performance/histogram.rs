//! A log-linear histogram of durations, and the summary that users get of it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Each doubling of the duration is split into this many buckets, which gives three digits.
const ROW_LENGTH: usize = 1024;
/// Enough rows for `u64::MAX` nanoseconds.
const ROWS: usize = 46;
/// How many of a [`Histogram`]'s buckets have a bound. One more takes the rest.
const BOUNDED: usize = 25;

/// Durations, counted in buckets that are the same for every loop. The count, the sum and the buckets
/// only grow, so those of two readings can be subtracted, and those of several loops added.
///
/// The percentiles are exact to three digits and to the microsecond, and zero while it is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Histogram {
    /// How many durations there were.
    pub count: u64,
    /// The median.
    pub p50: Duration,
    /// The 90th percentile.
    pub p90: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The 99.9th percentile.
    pub p999: Duration,
    /// The longest.
    pub max: Duration,
    counts: [u64; BOUNDED + 1],
    sum: Duration,
}

impl Histogram {
    /// How many durations there were.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their total.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// Each bound, with how many durations were no longer than it, as Prometheus counts. The bounds
    /// double from 1 µs to about 17 s. Anything longer is only in [`count`](Self::count).
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        self.counts[..BOUNDED].iter().enumerate().scan(0, |within, (bucket, count)| {
            *within += count;
            Some((Duration::from_micros(1 << bucket), *within))
        })
    }
}

/// Any thread may read this histogram. Only one may record, so no atomic addition is needed.
pub(super) struct SharedHistogram {
    /// A row of buckets is allocated when it is first used.
    rows: [OnceLock<Box<[AtomicU64; ROW_LENGTH]>>; ROWS],
    /// The sum is these two together. A thousand tasks that always wait would overflow a count of
    /// nanoseconds within a year.
    nanos: AtomicU64,
    carried: parking_lot::Mutex<Duration>,
}

impl Default for SharedHistogram {
    fn default() -> SharedHistogram {
        let rows = [const { OnceLock::new() }; ROWS];
        SharedHistogram { rows, nanos: AtomicU64::new(0), carried: Default::default() }
    }
}

impl SharedHistogram {
    #[inline(always)]
    pub fn record(&self, nanos: u64) {
        let bucket = bucket_of(nanos.div_ceil(1_000));
        let new_row = || Box::new([const { AtomicU64::new(0) }; ROW_LENGTH]);
        let count = &self.rows[bucket / ROW_LENGTH].get_or_init(new_row)[bucket % ROW_LENGTH];
        count.store(count.load(Relaxed) + 1, Relaxed);
        match self.nanos.load(Relaxed).checked_add(nanos) {
            Some(sum) => self.nanos.store(sum, Relaxed),
            None => self.carry(nanos),
        }
    }

    #[cold]
    fn carry(&self, nanos: u64) {
        let mut carried = self.carried.lock();
        *carried = carried.saturating_add(Duration::from_nanos(self.nanos.swap(nanos, Relaxed)));
    }

    pub fn read(&self) -> Histogram {
        let (mut count, mut counts) = (0, [0; BOUNDED + 1]);
        let mut cumulative = vec![(Duration::ZERO, 0)];
        for (micros, in_bucket) in self.used_buckets() {
            counts[BOUNDED.min(micros.next_power_of_two().ilog2() as usize)] += in_bucket;
            count += in_bucket;
            cumulative.push((Duration::from_micros(micros), count));
        }
        let [p50, p90, p99, p999, max] = [500, 900, 990, 999, 1000].map(|per_mille| {
            let rank = (count * per_mille).div_ceil(1000);
            cumulative[cumulative.partition_point(|&(_, within)| within < rank)].0
        });
        let carried = self.carried.lock();
        let sum = carried.saturating_add(Duration::from_nanos(self.nanos.load(Relaxed)));
        Histogram { count, p50, p90, p99, p999, max, counts, sum }
    }

    /// The bound in microseconds and the count of each bucket that is not empty, shortest first.
    fn used_buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        let rows = self.rows.iter().enumerate();
        rows.filter_map(|(number, row)| Some((number * ROW_LENGTH..).zip(row.get()?.iter())))
            .flatten()
            .map(|(bucket, count)| (bound_of(bucket), count.load(Relaxed)))
            .filter(|&(_, count)| count > 0)
    }
}

/// The first bucket whose bound is at least `micros`. Buckets are 1 µs wide in the first two rows,
/// and twice as wide in each further row.
#[inline]
fn bucket_of(micros: u64) -> usize {
    if micros <= 2 * ROW_LENGTH as u64 {
        return micros as usize;
    }
    let doublings = (micros - 1).ilog2() - ROW_LENGTH.ilog2();
    doublings as usize * ROW_LENGTH + ((micros - 1) >> doublings) as usize + 1
}

fn bound_of(bucket: usize) -> u64 {
    let doublings = bucket.saturating_sub(ROW_LENGTH + 1) / ROW_LENGTH;
    ((bucket - doublings * ROW_LENGTH) as u64) << doublings
}
