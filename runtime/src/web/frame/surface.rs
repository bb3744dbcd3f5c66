//! Surfaces: several things to draw on, in one loop. Their other methods are in the files of their
//! subjects.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::{Rc, Weak};

use super::callbacks::Callbacks;
use super::geometry::Rect;
use super::intersection::Thresholds;
use super::node::Changes;
use super::observers::Watches;
use super::renderer::Pipeline;
use super::resize::Sizes;
use super::viewport::Viewport;
use crate::core::context::{self, WeakCore};
use crate::core::{Core, Local};
use crate::event_loop::pacing::{Pacer, SurfaceId, Visibility};
use crate::web::Web;
use crate::web::event::EventTarget;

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
pub struct Surface(pub(super) Rc<State>);

pub(super) struct State {
    pub core: WeakCore,
    pub pacer: Rc<Pacer>,
    pub events: EventTarget,
    pub callbacks: Callbacks,
    pub pipeline: Pipeline,
    pub viewport: Viewport,
}

impl Surface {
    /// A visible, empty surface at the default one's frame rate.
    ///
    /// # Panics
    ///
    /// Outside a loop.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "that would not be the default surface")]
    pub fn new() -> Surface {
        context::with("Surface::new", |core| {
            let pacer = Rc::new(core.local::<Pacer>().sibling(core));
            let surface = Surface::with(core, pacer, EventTarget::new());
            let others = &Web::of(core).rendering.other_surfaces;
            others.borrow_mut().insert(surface.0.pacer.id(), Rc::downgrade(&surface.0));
            surface
        })
    }

    /// Where its [`Resize`](super::Resize) and [`VisibilityChange`](super::VisibilityChange) are
    /// dispatched. For the default surface that is [`event::global`](crate::event::global).
    pub fn event_target(&self) -> &EventTarget {
        &self.0.events
    }

    fn with(core: &Core, pacer: Rc<Pacer>, events: EventTarget) -> Surface {
        let (callbacks, pipeline, viewport) = Default::default();
        Surface(Rc::new(State {
            core: WeakCore::of(core),
            pacer,
            events,
            callbacks,
            pipeline,
            viewport,
        }))
    }

    pub(super) fn default_of(core: &Core) -> Surface {
        let web = Web::of(core);
        let new = || Surface::with(core, core.local(), web.global.clone());
        web.rendering.default_surface.get_or_init(new).clone()
    }

    /// The default surface, for the free function `caller`.
    #[track_caller]
    pub(super) fn default_for(caller: &str) -> Surface {
        context::with(caller, Surface::default_of)
    }

    pub(super) fn find(core: &Core, id: SurfaceId) -> Option<Surface> {
        let other =
            || Web::of(core).rendering.other_surfaces.borrow().get(&id)?.upgrade().map(Surface);
        Some(Surface::default_of(core)).filter(|default| default.0.pacer.id() == id).or_else(other)
    }

    pub(super) fn is_default(&self, core: &Core) -> bool {
        Rc::ptr_eq(&self.0.pacer, &core.local())
    }

    #[track_caller]
    pub(crate) fn assert_belongs_to(&self, core: &Core) {
        let is_own = self.0.core.get().is_some_and(|own| own.id() == core.id());
        assert!(is_own, "frameloop: this surface is another loop's");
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

impl State {
    /// Drops the app's code, which may hold the surface itself.
    fn clear(&self, core: &Core) {
        self.pacer.release(core);
        self.pipeline.renderer.take();
        self.callbacks.waiting.clear();
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.core.update(|core| {
            let Some(web) = core.existing_local::<Web>() else { return };
            let listed = web.rendering.other_surfaces.borrow_mut().remove(&self.pacer.id());
            if listed.is_some() {
                self.pacer.set_visibility(core, Visibility::Hidden);
                self.clear(core);
            }
        });
    }
}

/// A loop's surfaces, and the nodes and observers of the default one.
#[derive(Default)]
pub(crate) struct Rendering {
    default_surface: OnceCell<Surface>,
    other_surfaces: RefCell<BTreeMap<SurfaceId, Weak<State>>>,
    pub(super) changes: Changes,
    pub(super) sizes: Watches<Sizes>,
    pub(super) intersections: Watches<Thresholds>,
    /// The viewport as the intersection observers last saw it.
    pub(super) last_viewport: Cell<Rect>,
}

impl Rendering {
    pub fn release(&self, core: &Core) {
        for other in self.other_surfaces.take().values().filter_map(Weak::upgrade) {
            other.clear(core);
        }
        if let Some(surface) = self.default_surface.get() {
            surface.0.clear(core);
        }
    }
}
