//! Vsync ticks from outside, in place of the timer.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::surface::Surface;
use crate::core::callbacks::Isolated;
use crate::core::context;
use crate::event_loop::pacing::{External, SurfaceId, VsyncDemand};
use crate::remote::{Remote, SenderToken, send};
use crate::util::instant::Instant;

/// Paces the loop's frames by a display's own ticks. Once every clone is dropped, the loop goes
/// back to its timer.
#[derive(Clone)]
pub struct ExternalVsync(Arc<Source>);

/// The ticks that the loop has yet to take in: the time of the latest, and how many.
type Ticks = Arc<Mutex<Option<(Instant, u64)>>>;

struct Source {
    remote: Arc<Remote>,
    _sender: SenderToken,
    surface: SurfaceId,
    ticks: Ticks,
}

impl ExternalVsync {
    /// Stops the current loop's vsync timer. From now on a frame needs a [`tick`](Self::tick).
    ///
    /// `on_demand` is told, on the loop's thread, when ticks are wanted and when they no longer
    /// are. It is called from within whatever asked for the frame, so it should only notify the
    /// source.
    ///
    /// # Panics
    ///
    /// Outside a loop, or if the loop has an external source already.
    #[track_caller]
    pub fn install(on_demand: impl Fn(VsyncDemand) + 'static) -> ExternalVsync {
        Surface::default_for("ExternalVsync::install").install_vsync(on_demand)
    }

    /// Reports a vsync, from any thread. Ticks that the loop is too busy for give one frame and
    /// count as missed. A tick does nothing while no frame is wanted.
    pub fn tick(&self) {
        let mut pending = self.0.ticks.lock();
        let earlier = pending.map_or(0, |(_, count)| count);
        *pending = Some((self.0.remote.now(), earlier + 1));
        drop(pending);
        if earlier > 0 {
            return;
        }
        let (ticks, surface) = (self.0.ticks.clone(), self.0.surface);
        send::command(&self.0.remote, move |core| {
            let Some((time, count)) = ticks.lock().take() else { return };
            let now = core.synchronize();
            let time = if core.clock().as_virtual().is_some() { now } else { time };
            if let Some(surface) = Surface::find(core, surface) {
                surface.0.pacer.tick(core, time, count);
            }
        });
    }
}

impl Surface {
    /// As [`ExternalVsync::install`].
    ///
    /// # Panics
    ///
    /// If the surface has an external source already, or its loop is gone.
    #[track_caller]
    pub fn install_vsync(&self, on_demand: impl Fn(VsyncDemand) + 'static) -> ExternalVsync {
        let core = self.0.core.get().expect("frameloop: this surface's loop is gone");
        assert!(
            !self.0.pacer.has_external(),
            "frameloop: this surface has an `ExternalVsync` already; drop that one first"
        );
        let source = Arc::new(Source {
            remote: core.remote().clone(),
            _sender: core.remote().sender_token(),
            surface: self.0.pacer.id(),
            ticks: Ticks::default(),
        });
        let on_demand =
            Isolated::new(std::panic::Location::caller(), Box::new(on_demand) as Box<_>);
        let external = External { on_demand, source: Arc::<Source>::downgrade(&source) };
        context::scoped(&core, || self.0.pacer.set_external(&core, external));
        ExternalVsync(source)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        let surface = self.surface;
        send::command(&self.remote, move |core| {
            if let Some(surface) = Surface::find(core, surface) {
                surface.0.pacer.forget_dropped_external(core);
            }
        });
    }
}

impl fmt::Debug for ExternalVsync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalVsync").finish_non_exhaustive()
    }
}
