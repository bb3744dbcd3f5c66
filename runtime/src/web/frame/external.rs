//! Vsync ticks from outside, in place of the timer.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::parts::Parts;
use super::surface::Surface;
use crate::core::callbacks::Isolated;
use crate::core::{Core, Location};
use crate::event_loop::pacing::{External, Pacer, SurfaceId, VsyncDemand};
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

    pub(super) fn of(
        core: &Core,
        pacer: &Pacer,
        location: Location,
        on_demand: Box<dyn Fn(VsyncDemand)>,
    ) -> ExternalVsync {
        let source = Arc::new(Source {
            remote: core.remote().clone(),
            _sender: core.remote().sender_token(),
            surface: pacer.id(),
            ticks: Ticks::default(),
        });
        let on_demand = Isolated::new(location, on_demand);
        pacer.set_external(core, External { on_demand, source: Arc::<Source>::downgrade(&source) });
        ExternalVsync(source)
    }

    /// Reports a vsync, from any thread. Ticks that the loop is too busy for give one frame and
    /// count as missed. A tick does nothing while no frame is wanted.
    pub fn tick(&self) {
        let mut pending = self.0.ticks.lock();
        let earlier = pending.map_or(0, |(_, count)| count);
        *pending = Some((Instant::real_now(), earlier + 1));
        drop(pending);
        if earlier > 0 {
            return;
        }
        let (ticks, surface) = (self.0.ticks.clone(), self.0.surface);
        send::command(&self.0.remote, move |core| {
            let Some((time, count)) = ticks.lock().take() else { return };
            let now = core.synchronize();
            let time = if core.clock().as_virtual().is_some() { now } else { time };
            if let Some(parts) = Parts::find(core, surface) {
                parts.pacer.tick(core, time, count);
            }
        });
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        let surface = self.surface;
        send::command(&self.remote, move |core| {
            if let Some(parts) = Parts::find(core, surface) {
                parts.pacer.forget_dropped_external(core);
            }
        });
    }
}

impl fmt::Debug for ExternalVsync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalVsync").finish_non_exhaustive()
    }
}
