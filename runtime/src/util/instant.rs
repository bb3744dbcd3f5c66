//! A point in time on a loop's clock.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::Duration;

use crate::sys;
#[cfg(not(target_family = "wasm"))]
use crate::sys::EPOCH;

/// A point in time on a loop's clock, real or virtual.
///
/// Arithmetic saturates instead of panicking. An instant more than five centuries away counts as
/// never: no clock reaches it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(u64);

/// Where the system's epoch lies on our scale, which leaves 36 years for instants before it.
const EPOCH_NANOS: u64 = 1 << 60;

impl Instant {
    pub(crate) const ZERO: Instant = Instant(0);

    /// This is less than `u64::MAX`, because the selector makes ages unique by adding to the time.
    pub(crate) const NEVER: Instant = Instant(15 << 60);

    /// The instant that the OS clock calls `instant`.
    ///
    /// A virtual clock starts at the real time and then diverges. With one, this is meaningful only
    /// for a value that came from [`Instant::to_std`].
    #[cfg(not(target_family = "wasm"))]
    pub fn from_std(instant: std::time::Instant) -> Instant {
        match instant.checked_duration_since(*EPOCH) {
            Some(after) => Instant(EPOCH_NANOS) + after,
            None => Instant(EPOCH_NANOS) - EPOCH.duration_since(instant),
        }
    }

    /// This instant on the OS clock's scale.
    #[cfg(not(target_family = "wasm"))]
    pub fn to_std(self) -> std::time::Instant {
        let epoch = Instant(EPOCH_NANOS);
        // Some systems cannot name a time before they booted.
        (*EPOCH + (self - epoch)).checked_sub(epoch - self).unwrap_or(*EPOCH)
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    pub fn duration_since(self, earlier: Instant) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }

    /// Reads the OS clock.
    #[inline]
    pub(crate) fn real_now() -> Instant {
        Instant(EPOCH_NANOS + sys::nanos_since_epoch())
    }

    /// The time since the process first read a clock.
    pub(crate) fn since_epoch(self) -> Duration {
        self - Instant(EPOCH_NANOS)
    }

    #[inline]
    pub(crate) fn from_nanos(nanos: u64) -> Instant {
        Instant(nanos.min(Self::NEVER.0))
    }

    #[inline]
    pub(crate) fn as_nanos(self) -> u64 {
        self.0
    }

    #[inline]
    pub(crate) fn nanos_since(self, earlier: Instant) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    #[inline]
    pub(crate) fn plus_nanos(self, nanos: u64) -> Instant {
        Instant::from_nanos(self.0.saturating_add(nanos))
    }

    /// Adds without saturating. This is for an offset that may be negative, and for estimates, since
    /// the exact clock corrects a wrong one.
    #[inline]
    pub(crate) fn wrapping_plus_nanos(self, nanos: u64) -> Instant {
        Instant(self.0.wrapping_add(nanos))
    }

    /// The first instant that is a positive number of periods from this one, and after `after`.
    pub(crate) fn next_on_grid(self, period: Duration, after: Instant) -> Instant {
        let period = saturating_nanos(period).max(1);
        self.plus_nanos((after.nanos_since(self) / period + 1).saturating_mul(period))
    }

    pub(crate) fn unless_never(self) -> Option<Instant> {
        (self < Self::NEVER).then_some(self)
    }
}

#[inline]
pub(crate) fn saturating_nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Instant {
    type Output = Instant;

    #[inline]
    fn add(self, duration: Duration) -> Instant {
        self.plus_nanos(saturating_nanos(duration))
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub<Duration> for Instant {
    type Output = Instant;

    fn sub(self, duration: Duration) -> Instant {
        Instant(self.0.saturating_sub(saturating_nanos(duration)))
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Instant) -> Duration {
        self.duration_since(earlier)
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            nanos if nanos >= Self::NEVER.0 => f.write_str("Instant(never)"),
            EPOCH_NANOS.. => write!(f, "Instant({:?})", self.since_epoch()),
            _ => write!(f, "Instant(-{:?})", Instant(EPOCH_NANOS) - *self),
        }
    }
}
