//! Setting the frame rate and its cap.

use std::error::Error;
use std::fmt;

use super::grid::Period;
use super::pacer::Pacer;
use crate::core::context;

/// The error for a frame rate that is not a positive, finite number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InvalidFrameRate(f64);

impl fmt::Display for InvalidFrameRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a frame rate must be a positive, finite number of hertz, not {}", self.0)
    }
}

impl Error for InvalidFrameRate {}

pub fn period_of(hertz: f64) -> Result<Period, InvalidFrameRate> {
    Period::from_rate(hertz).ok_or(InvalidFrameRate(hertz))
}

/// Sets how many vsync ticks there are a second, from the latest tick on.
///
/// With an [`ExternalVsync`](crate::frame::ExternalVsync) it tells the loop what rate to expect.
///
/// # Errors
///
/// Unless `hertz` is positive and finite. The rate then stays as it was.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_frame_rate(hertz: f64) -> Result<(), InvalidFrameRate> {
    let period = period_of(hertz)?;
    context::with("set_frame_rate", |core| core.local::<Pacer>().set_period(core, period));
    Ok(())
}

/// Draws at most `hertz` frames a second by skipping ticks, or with `None` lifts the cap.
///
/// This is for a window that is covered, or a machine that is saving power. Skipped ticks do not
/// count as missed.
///
/// # Errors
///
/// Unless `hertz` is positive and finite. The cap then stays as it was.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_frame_rate_cap(hertz: Option<f64>) -> Result<(), InvalidFrameRate> {
    let cap = hertz.map(period_of).transpose()?;
    context::with("set_frame_rate_cap", |core| core.local::<Pacer>().set_cap(core, cap));
    Ok(())
}
