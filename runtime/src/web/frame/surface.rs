//! Surfaces: several things to draw on, in one loop.

use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use super::callbacks::next_frame_of;
use super::external::ExternalVsync;
use super::geometry::Size;
use super::parts::Parts;
use super::renderer::{Damage, Renderer};
use super::viewport::MediaQuery;
use super::{VisibilityChange, node};
use crate::core::callbacks::CallbackHandle;
use crate::core::{Core, context};
use crate::event_loop::pacing::{Frame, InvalidFrameRate, Visibility, VsyncDemand, period_of};
use crate::sched::priority::Priority;
use crate::task::spawn;
use crate::util::instant::Instant;
use crate::web::event::{EventTarget, input};

/// The surface that this module's free functions act on. [`Node`](super::Node)s, their observers and
/// continuous input belong to it too.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn default_surface() -> Surface {
    Surface::default_for("default_surface")
}

/// One window, with its own renderer, damage, viewport, visibility and vsync.
///
/// Each method does for this surface what the free function of that name does for the
/// [default one](default_surface). They also work outside the loop, and do nothing once it is gone.
/// Clones are the same surface. With the last, its renderer and callbacks are dropped.
///
/// [`metrics`](crate::performance::metrics) counts the frames of all surfaces.
///
/// ```
/// use frameloop::frame::Surface;
///
/// frameloop::block_on(async {
///     let preview = Surface::new();
///     preview.set_frame_rate(100.0).unwrap();
///     assert_eq!(preview.next_frame().await.interval().as_millis(), 10);
/// });
/// ```
#[derive(Clone)]
pub struct Surface(pub(super) Rc<Parts>);

impl Surface {
    /// The default surface, for the free function `caller`.
    #[track_caller]
    pub(super) fn default_for(caller: &str) -> Surface {
        Surface(context::with(caller, Parts::default))
    }

    /// A visible, empty surface at the default one's frame rate.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "that would not be the default surface")]
    pub fn new() -> Surface {
        Surface(context::with("Surface::new", Parts::new))
    }

    /// As [`set_renderer`](super::set_renderer).
    #[track_caller]
    pub fn set_renderer(&self, renderer: impl Renderer) {
        let location = Location::caller();
        self.0.core.update(|core| self.0.pipeline.set_renderer(core, location, Box::new(renderer)));
    }

    /// Drops the renderer, as when its window has been closed.
    pub fn remove_renderer(&self) {
        self.0.core.update(|_| self.0.pipeline.remove_renderer());
    }

    /// As [`invalidate`](super::invalidate).
    pub fn invalidate(&self, level: Damage) {
        self.0.core.update(|core| self.0.pipeline.damage(core, level));
    }

    /// As [`flush_layout`](super::flush_layout).
    pub fn flush_layout(&self) {
        self.0.core.update(|core| self.0.pipeline.flush_layout(core));
    }

    /// As [`request_animation_frame`](super::request_animation_frame).
    #[track_caller]
    pub fn request_animation_frame(&self, f: impl FnOnce(Frame) + 'static) -> CallbackHandle {
        let location = Location::caller();
        let handle = self.0.core.update(|core| self.0.callbacks.request_closure(core, location, f));
        handle.unwrap_or(CallbackHandle::NOTHING)
    }

    /// As [`next_frame`](super::next_frame). The future keeps the surface, and panics if it is
    /// polled in another loop.
    #[track_caller]
    pub fn next_frame(&self) -> impl Future<Output = Frame> + Unpin + use<> {
        next_frame_of(Some(self.0.clone()))
    }

    /// As [`set_viewport`](super::set_viewport).
    pub fn set_viewport(&self, size: Size) {
        self.0.core.update(|core| {
            if self.0.viewport.resize(core, &self.0.pipeline, size) && self.0.is_default(core) {
                node::geometry_changed(core);
            }
        });
    }

    /// As [`viewport`](super::viewport()).
    pub fn viewport(&self) -> Size {
        self.0.viewport.size()
    }

    /// As [`MediaQuery::new`].
    #[track_caller]
    pub fn media_query(&self, predicate: impl Fn(Size) -> bool + 'static) -> MediaQuery {
        self.0.viewport.query(predicate)
    }

    /// As [`set_visibility`](super::set_visibility). Web timers are throttled only while every
    /// surface is hidden.
    #[track_caller]
    pub fn set_visibility(&self, visibility: Visibility) {
        let (location, Parts { core, pacer, events, .. }) = (Location::caller(), &*self.0);
        core.update(|core| {
            if pacer.visibility() != visibility {
                input::post_batches(core);
                let target = events.clone();
                spawn::post(core, Priority::Input, location, move |core| {
                    target.fire(core, VisibilityChange { visibility });
                });
                pacer.set_visibility(core, visibility);
            }
        });
    }

    /// As [`visibility`](super::visibility()).
    pub fn visibility(&self) -> Visibility {
        self.0.pacer.visibility()
    }

    /// Where its [`Resize`](super::Resize) and [`VisibilityChange`] are
    /// dispatched. For the default surface that is [`event::global`](crate::event::global).
    pub fn event_target(&self) -> &EventTarget {
        &self.0.events
    }

    /// As [`set_frame_rate`](super::set_frame_rate).
    ///
    /// # Errors
    ///
    /// Unless `hertz` is positive and finite.
    pub fn set_frame_rate(&self, hertz: f64) -> Result<(), InvalidFrameRate> {
        let period = period_of(hertz)?;
        self.0.core.update(|core| self.0.pacer.set_period(core, period));
        Ok(())
    }

    /// As [`set_frame_rate_cap`](super::set_frame_rate_cap).
    ///
    /// # Errors
    ///
    /// Unless `hertz` is positive and finite.
    pub fn set_frame_rate_cap(&self, hertz: Option<f64>) -> Result<(), InvalidFrameRate> {
        let cap = hertz.map(period_of).transpose()?;
        self.0.core.update(|core| self.0.pacer.set_cap(core, cap));
        Ok(())
    }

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
        let location = Location::caller();
        context::scoped(&core, || {
            ExternalVsync::of(&core, &self.0.pacer, location, Box::new(on_demand))
        })
    }

    /// Draws the wanted frame after the current task, without waiting for its tick. This suits the
    /// response to a key on a terminal, which has no vsync.
    ///
    /// It does nothing if no frame is wanted, if the cap forbids one, or with an [`ExternalVsync`].
    pub fn skip_vsync(&self) {
        self.0.core.update(|core| self.0.pacer.skip_vsync(core));
    }

    /// When a host that draws this surface itself should next do so, by its frame rate and cap. That
    /// is the present if it is due, and `None` while no frame is wanted.
    pub fn frame_due(&self) -> Option<Instant> {
        let (core, pacer) = (self.0.core.get()?, &self.0.pacer);
        pacer.wants_frame().then(|| pacer.first_free_tick().max(core.clock().now()))
    }

    pub(crate) fn belongs_to(&self, core: &Core) -> bool {
        self.0.belongs_to(core)
    }
}

impl PartialEq for Surface {
    fn eq(&self, other: &Surface) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Surface {}

impl fmt::Debug for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Surface");
        fields.field("viewport", &self.viewport()).field("visibility", &self.visibility()).finish()
    }
}
