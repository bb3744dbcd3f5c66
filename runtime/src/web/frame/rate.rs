//! The frame rate, its cap, and when the next frame is due.

use std::io;

use super::surface::Surface;
use crate::event_loop::pacing::period_of;
use crate::util::instant::Instant;

/// Sets how many vsync ticks there are a second, from the latest tick on.
///
/// With an [`ExternalVsync`](crate::frame::ExternalVsync) it tells the loop what rate to expect.
///
/// # Errors
///
/// With `InvalidInput` unless `hertz` is positive and finite. The rate then stays as it was.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_frame_rate(hertz: f64) -> io::Result<()> {
    Surface::default_for("set_frame_rate").set_frame_rate(hertz)
}

/// Draws at most `hertz` frames a second by skipping ticks, or with `None` lifts the cap.
///
/// This is for a window that is covered, or a machine that is saving power. Skipped ticks do not
/// count as missed.
///
/// # Errors
///
/// With `InvalidInput` unless `hertz` is positive and finite. The cap then stays as it was.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_frame_rate_cap(hertz: Option<f64>) -> io::Result<()> {
    Surface::default_for("set_frame_rate_cap").set_frame_rate_cap(hertz)
}

impl Surface {
    /// As [`set_frame_rate`].
    ///
    /// # Errors
    ///
    /// Unless `hertz` is positive and finite.
    pub fn set_frame_rate(&self, hertz: f64) -> io::Result<()> {
        let period = period_of(hertz)?;
        self.0.core.update(|core| self.0.pacer.set_period(core, period));
        Ok(())
    }

    /// As [`set_frame_rate_cap`].
    ///
    /// # Errors
    ///
    /// Unless `hertz` is positive and finite.
    pub fn set_frame_rate_cap(&self, hertz: Option<f64>) -> io::Result<()> {
        let cap = hertz.map(period_of).transpose()?;
        self.0.core.update(|core| self.0.pacer.set_cap(core, cap));
        Ok(())
    }

    /// Draws the wanted frame after the current task, without waiting for its tick. This suits the
    /// response to a key on a terminal, which has no vsync.
    ///
    /// It does nothing if no frame is wanted, if the cap forbids one, or with an
    /// [`ExternalVsync`](super::ExternalVsync).
    pub fn skip_vsync(&self) {
        self.0.core.update(|core| self.0.pacer.skip_vsync(core));
    }

    /// When a host that draws this surface itself should next do so, by its frame rate and cap. That
    /// is the present if it is due, and `None` while no frame is wanted.
    pub fn frame_due(&self) -> Option<Instant> {
        let (core, pacer) = (self.0.core.get()?, &self.0.pacer);
        pacer.wants_frame().then(|| pacer.first_free_tick().max(core.clock().now()))
    }
}
