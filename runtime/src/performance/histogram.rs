//! Durations counted in fixed buckets, by one thread for others to read.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Buckets with a bound. One more takes the rest.
const BOUNDED: usize = 25;

/// Durations, counted in buckets that are the same for every loop. Every figure only grows, so two
/// readings can be subtracted, and those of several loops added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BOUNDED + 1],
    sum: Duration,
}

impl Histogram {
    /// How many durations there were.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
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

/// Only one thread may record, which spares it atomic additions.
#[derive(Default)]
pub(super) struct SharedHistogram {
    counts: [AtomicU64; BOUNDED + 1],
    /// The sum is these two together. A thousand tasks that always wait would overflow a count of
    /// nanoseconds within a year.
    nanos: AtomicU64,
    carried: parking_lot::Mutex<Duration>,
}

impl SharedHistogram {
    #[inline]
    pub fn record(&self, nanos: u64) {
        let whole_micros_below = nanos.saturating_sub(1) / 1_000;
        let bucket = (u64::BITS - whole_micros_below.leading_zeros()) as usize;
        let count = &self.counts[bucket.min(BOUNDED)];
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
        let carried = self.carried.lock();
        Histogram {
            counts: self.counts.each_ref().map(|count| count.load(Relaxed)),
            sum: carried.saturating_add(Duration::from_nanos(self.nanos.load(Relaxed))),
        }
    }
}
