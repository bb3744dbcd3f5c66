//! The parts of one surface, and the loop's list of surfaces.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use super::callbacks::Callbacks;
use super::renderer::Pipeline;
use super::viewport::Viewport;
use crate::core::context::WeakCore;
use crate::core::{Core, Local};
use crate::event_loop::pacing::{Pacer, SurfaceId, Visibility};
use crate::web::event::{self, EventTarget};

pub(super) struct Parts {
    pub core: WeakCore,
    pub pacer: Rc<Pacer>,
    pub callbacks: Rc<Callbacks>,
    pub pipeline: Rc<Pipeline>,
    pub viewport: Viewport,
    pub events: EventTarget,
}

impl Parts {
    pub fn new(core: &Core) -> Rc<Parts> {
        let pacer = Rc::new(core.local::<Pacer>().sibling(core));
        let parts = Parts::of(core, pacer, EventTarget::new());
        core.local::<Surfaces>()
            .others
            .borrow_mut()
            .insert(parts.pacer.id(), Rc::downgrade(&parts));
        parts
    }

    fn of(core: &Core, pacer: Rc<Pacer>, events: EventTarget) -> Rc<Parts> {
        Rc::new(Parts {
            core: WeakCore::of(core),
            callbacks: Rc::new(Callbacks::new(core, pacer.clone())),
            pipeline: Rc::new(Pipeline::of(pacer.clone())),
            viewport: Viewport::default(),
            events,
            pacer,
        })
    }

    pub fn default(core: &Core) -> Rc<Parts> {
        core.local::<Surfaces>().default.clone()
    }

    pub fn find(core: &Core, id: SurfaceId) -> Option<Rc<Parts>> {
        let surfaces = core.local::<Surfaces>();
        let other = || surfaces.others.borrow().get(&id)?.upgrade();
        (surfaces.default.pacer.id() == id).then(|| surfaces.default.clone()).or_else(other)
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
            let surfaces = core.existing_local::<Surfaces>();
            if surfaces.and_then(|all| all.others.borrow_mut().remove(&self.pacer.id())).is_some() {
                self.pacer.set_visibility(core, Visibility::Hidden);
                self.clear(core);
            }
        });
    }
}

struct Surfaces {
    default: Rc<Parts>,
    others: RefCell<BTreeMap<SurfaceId, Weak<Parts>>>,
}

impl Local for Surfaces {
    fn new(core: &Core) -> Self {
        let default = Parts::of(core, core.local(), event::global::target(core));
        Surfaces { default, others: RefCell::default() }
    }

    fn release(&self, core: &Core) {
        let others = self.others.take().into_values().filter_map(|parts| parts.upgrade());
        for parts in others.chain([self.default.clone()]) {
            parts.clear(core);
        }
    }
}
