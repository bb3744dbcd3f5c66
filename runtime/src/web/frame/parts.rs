//! The parts of one surface, and a loop's rendering state.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use super::callbacks::Callbacks;
use super::geometry::Rect;
use super::intersection::Thresholds;
use super::node::Changes;
use super::observers::Watches;
use super::renderer::Pipeline;
use super::resize::Sizes;
use super::viewport::Viewport;
use crate::core::context::WeakCore;
use crate::core::{Core, Local};
use crate::event_loop::pacing::{Pacer, SurfaceId, Visibility};
use crate::web::Web;
use crate::web::event::EventTarget;

pub(super) struct Parts {
    pub core: WeakCore,
    pub pacer: Rc<Pacer>,
    pub callbacks: Rc<Callbacks>,
    pub pipeline: Pipeline,
    pub viewport: Viewport,
    pub events: EventTarget,
}

impl Parts {
    pub fn new(core: &Core) -> Rc<Parts> {
        let pacer = Rc::new(core.local::<Pacer>().sibling(core));
        let parts = Parts::of(core, pacer, EventTarget::new());
        let others = &Web::of(core).rendering.other_surfaces;
        others.borrow_mut().insert(parts.pacer.id(), Rc::downgrade(&parts));
        parts
    }

    fn of(core: &Core, pacer: Rc<Pacer>, events: EventTarget) -> Rc<Parts> {
        Rc::new(Parts {
            core: WeakCore::of(core),
            callbacks: Rc::new(Callbacks::new(core, pacer.clone())),
            pipeline: Pipeline::of(pacer.clone()),
            viewport: Viewport::default(),
            events,
            pacer,
        })
    }

    pub fn default(core: &Core) -> Rc<Parts> {
        let web = Web::of(core);
        let new = || Parts::of(core, core.local(), web.global.clone());
        web.rendering.default_surface.get_or_init(new).clone()
    }

    pub fn find(core: &Core, id: SurfaceId) -> Option<Rc<Parts>> {
        let other = || Web::of(core).rendering.other_surfaces.borrow().get(&id)?.upgrade();
        Some(Parts::default(core)).filter(|default| default.pacer.id() == id).or_else(other)
    }

    pub fn belongs_to(&self, core: &Core) -> bool {
        self.core.get().is_some_and(|own| own.id() == core.id())
    }

    pub fn is_default(&self, core: &Core) -> bool {
        Rc::ptr_eq(&self.pacer, &core.local())
    }

    /// Drops the app's code, which may hold the surface itself.
    fn clear(&self, core: &Core) {
        self.pacer.release(core);
        self.pipeline.remove_renderer();
        self.callbacks.clear();
    }
}

impl Drop for Parts {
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
    default_surface: OnceCell<Rc<Parts>>,
    other_surfaces: RefCell<BTreeMap<SurfaceId, Weak<Parts>>>,
    pub(super) changes: Changes,
    pub(super) sizes: Watches<Sizes>,
    pub(super) intersections: Watches<Thresholds>,
    /// The viewport as the intersection observers last saw it.
    pub(super) last_viewport: Cell<Rect>,
}

impl Rendering {
    pub fn release(&self, core: &Core) {
        let others = self.other_surfaces.take().into_values().filter_map(|parts| parts.upgrade());
        for parts in others.chain(self.default_surface.get().cloned()) {
            parts.clear(core);
        }
    }
}
