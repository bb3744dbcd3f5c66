//! How long tasks were queued.

use std::time::Duration;

use hdrhistogram::Histogram;

use crate::ground::priority::Priority;

/// Percentiles of the time from being queued to starting, to three digits and to the microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitTimes {
    /// How many tasks they are of.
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
}

/// Microseconds waited, for each priority.
pub(super) struct WaitHistograms([Histogram<u64>; Priority::COUNT]);

impl WaitHistograms {
    pub fn new() -> WaitHistograms {
        WaitHistograms(Priority::ALL.map(|_| Histogram::new(3).expect("three digits are allowed")))
    }

    #[inline]
    pub fn record(&mut self, priority: Priority, waited_nanos: u64) {
        // It grows to fit, and no clock gives a value that it cannot.
        let _ = self.0[priority.rank()].record((waited_nanos + 500) / 1_000);
    }

    pub fn summary(&self, priority: Priority) -> Option<WaitTimes> {
        let histogram = &self.0[priority.rank()];
        let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0]
            .map(|quantile| Duration::from_micros(histogram.value_at_quantile(quantile)));
        (!histogram.is_empty()).then_some(WaitTimes {
            count: histogram.len(),
            p50,
            p90,
            p99,
            p999,
            max,
        })
    }
}
