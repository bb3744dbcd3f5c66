//! Vsync ticks from outside, in place of the timer.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::core::callbacks::Isolated;
use crate::core::context;
use crate::core::threads::{Remote, send};
use crate::ground::instant::Instant;
use crate::pacing::{External, Pacer, VsyncDemand};

/// Paces the loop's frames by a display's own ticks. Once every clone is dropped, the loop goes
/// back to its timer.
#[derive(Clone)]
pub struct ExternalVsync(Arc<Source>);

/// The ticks that the loop has yet to take in: the time of the latest, and how many.
type Ticks = Arc<Mutex<Option<(Instant, u64)>>>;

struct Source {
    remote: Arc<Remote>,
    ticks: Ticks,
}

impl ExternalVsync {
    /// Stops the current loop's vsync timer. From now on a frame needs a [`tick`](Self::tick).
    ///
    /// `on_demand` is told, on the loop's thread, when ticks are wanted and when they no longer
    /// are. It is called from within whatever asked for the frame, so it should only pass the word.
    ///
    /// # Panics
    ///
    /// Outside a loop, or if the loop has an external source already.
    #[track_caller]
    pub fn install(on_demand: impl Fn(VsyncDemand) + 'static) -> ExternalVsync {
        let location = Location::caller();
        context::with("ExternalVsync::install", |core| {
            let pacer = core.local::<Pacer>();
            assert!(
                !pacer.has_external(),
                "frameloop: this loop has an `ExternalVsync` already; drop that one first"
            );
            let source =
                Arc::new(Source { remote: core.remote().clone(), ticks: Ticks::default() });
            let external = External {
                on_demand: Isolated::new(location, Box::new(on_demand)),
                source: Arc::<Source>::downgrade(&source),
            };
            pacer.set_external(core, external);
            ExternalVsync(source)
        })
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
        let ticks = self.0.ticks.clone();
        send::command(&self.0.remote, move |core| {
            let Some((time, count)) = ticks.lock().take() else { return };
            let now = core.synchronize();
            let time = if core.clock().as_virtual().is_some() { now } else { time };
            core.local::<Pacer>().tick(core, time, count);
        });
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        send::command(&self.remote, |core| core.local::<Pacer>().forget_dropped_external(core));
    }
}

impl fmt::Debug for ExternalVsync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalVsync").finish_non_exhaustive()
    }
}
