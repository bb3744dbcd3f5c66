//! Timers, as futures and as the web's callbacks, and the loop's clock.
//!
//! ```
//! use std::time::Duration;
//!
//! use frameloop::EventLoop;
//! use frameloop::time::{Instant, set_timeout, sleep};
//!
//! // On virtual time, an hour passes at once.
//! let event_loop = EventLoop::builder().virtual_time().build()?;
//! event_loop.block_on(async {
//!     let start = Instant::now();
//!     set_timeout(Duration::from_secs(60), || println!("a minute in"));
//!     sleep(Duration::from_secs(3600)).await;
//!     assert_eq!(start.elapsed(), Duration::from_secs(3600));
//! });
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! No timer fires early, and no interval replays missed ticks. `Duration::MAX` means never.
//! [`set_timeout`] and [`set_interval`] follow the web's rules; the futures are never clamped or
//! throttled. A lone timer is good to well under a millisecond. Those that are close together may share
//! a wake-up, which delays each by less than a millisecond and a 32nd of its delay.

mod hold;
mod interval;
mod remote_timer;
mod sleep;
mod timeout;

use std::time::Duration;

pub use crate::web::timers::{set_interval, set_interval_with, set_timeout};
pub use hold::hold_clock;
pub use interval::{Interval, interval};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Elapsed, timeout, timeout_at};

use crate::core::context;
use crate::remote::OffLoop;
pub use crate::util::instant::Instant;

impl Instant {
    /// The time on the current loop's clock, or outside a loop on the OS clock.
    #[doc(alias = "performance.now")]
    pub fn now() -> Instant {
        context::try_with(|core| core.map_or_else(OffLoop::now, |core| core.clock().query()))
    }

    /// The time since this instant, by [`Instant::now`].
    pub fn elapsed(self) -> Duration {
        Instant::now() - self
    }
}

/// Moves a virtual clock on, as if the calling code had been busy that long.
///
/// Nothing runs meanwhile: timers that fall due fire after the current task. To let the loop run
/// for a while instead, await [`sleep()`]. One call moves the clock by a century at most.
///
/// # Panics
///
/// Outside a loop, or in one built without [`virtual_time`](crate::Builder::virtual_time).
#[track_caller]
pub fn advance(duration: Duration) {
    let advanced = context::with("time::advance", |core| {
        let synchronize = || core.parker().driver().map(|driver| driver.synchronize_clock());
        synchronize();
        core.clock().as_virtual()?.advance(duration);
        #[cfg(not(target_family = "wasm"))]
        crate::virtual_time::shared_clock::publish(core);
        synchronize();
        Some(())
    });
    advanced.expect("frameloop: `time::advance` needs a loop built with `virtual_time()`");
}
