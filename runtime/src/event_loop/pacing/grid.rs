//! The fixed grid that vsync ticks lie on.

use std::io;
use std::time::Duration;

use crate::util::instant::Instant;

/// The time between ticks, finer than a nanosecond so that 60 ticks at 60 Hz make one second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(u128);

const FRACTION_BITS: u32 = 32;
const NANOSECOND: u128 = 1 << FRACTION_BITS;

impl Period {
    /// The period for a rate, or `None` unless `hertz` is positive and finite.
    pub fn from_rate(hertz: f64) -> Option<Period> {
        let longest = u128::from(u64::MAX) * NANOSECOND;
        let nanos = 1e9 / hertz;
        // Erring on the long side keeps whole seconds from landing a nanosecond short.
        let nanos = if nanos.fract() == 0.0 { nanos } else { nanos.next_up() };
        let fractions = (nanos * NANOSECOND as f64).ceil() as u128;
        (hertz > 0.0 && hertz.is_finite()).then(|| Period(fractions.clamp(NANOSECOND, longest)))
    }

    pub fn duration(self) -> Duration {
        Duration::from_nanos((self.0 / NANOSECOND) as u64)
    }

    /// The fewest of these periods that last as long as `other`, give or take rounding.
    pub fn count_to_cover(self, other: Period) -> u64 {
        (other.0 - NANOSECOND).div_ceil(self.0).max(1) as u64
    }
}

pub fn period_of(hertz: f64) -> io::Result<Period> {
    Period::from_rate(hertz).ok_or_else(|| {
        let cause = format!("a frame rate must be a positive, finite number of hertz, not {hertz}");
        io::Error::new(io::ErrorKind::InvalidInput, cause)
    })
}

/// Tick `n` falls `n` periods after the origin.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub origin: Instant,
    pub period: Period,
}

impl Grid {
    pub fn time_of(&self, tick: u64) -> Instant {
        let nanos = self.period.0.saturating_mul(u128::from(tick)) / NANOSECOND;
        self.origin.plus_nanos(u64::try_from(nanos).unwrap_or(u64::MAX))
    }

    /// The latest tick that falls at or before `time`.
    pub fn tick_at(&self, time: Instant) -> u64 {
        // `time_of` rounds down, so a tick anywhere within this nanosecond has come.
        let end_of_nanosecond = (u128::from(time.nanos_since(self.origin)) + 1) * NANOSECOND - 1;
        (end_of_nanosecond / self.period.0) as u64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn period(hertz: f64) -> Period {
        Period::from_rate(hertz).unwrap()
    }

    fn grid(hertz: f64) -> Grid {
        Grid { origin: Instant::from_nanos(1_000), period: period(hertz) }
    }

    #[test]
    fn an_hour_of_ticks_does_not_drift() {
        let grid = grid(60.0);
        assert_eq!(grid.time_of(60 * 3600) - grid.origin, Duration::from_secs(3600));
        assert_eq!(grid.period.duration(), Duration::from_nanos(16_666_666));
    }

    #[test]
    fn only_positive_finite_rates_have_a_period() {
        for hertz in [0.0, -60.0, f64::NAN, f64::INFINITY] {
            assert_eq!(Period::from_rate(hertz), None);
        }
    }

    #[test]
    fn extreme_rates_saturate() {
        assert_eq!(period(f64::MAX).duration(), Duration::from_nanos(1));
        assert_eq!(grid(f64::MIN_POSITIVE).time_of(u64::MAX), Instant::NEVER);
    }

    #[test]
    fn a_period_can_last_many_seconds() {
        assert_eq!(period(0.125).duration(), Duration::from_secs(8));
    }

    #[test]
    fn a_tick_on_a_whole_nanosecond_has_not_come_a_nanosecond_before() {
        let grid = grid(50.0);
        let times = [19_999_999, 20_000_000].map(|nanos| grid.origin.plus_nanos(nanos));
        assert_eq!(times.map(|time| grid.tick_at(time)), [0, 1]);
    }

    #[test]
    fn a_cap_is_covered_by_whole_periods() {
        let strides = [120.0, 60.0, 59.0, 30.0, 25.0, 20.0, 1.0]
            .map(|cap| period(60.0).count_to_cover(period(cap)));
        assert_eq!(strides, [1, 1, 2, 2, 3, 3, 60]);
    }

    proptest! {
        #[test]
        fn a_tick_comes_at_its_time_and_no_sooner(hertz in 0.5..1e4, tick in 1..1_000_000_u64) {
            let grid = grid(hertz);
            let time = grid.time_of(tick);
            prop_assert_eq!(grid.tick_at(time), tick);
            prop_assert_eq!(grid.tick_at(time - Duration::from_nanos(1)), tick - 1);
        }
    }
}
