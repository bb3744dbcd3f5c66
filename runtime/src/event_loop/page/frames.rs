//! Tying the default surface to the page's frames and visibility.

use std::panic::Location;
use std::sync::Weak;

use wasm_bindgen::JsValue;

use super::driver::{self, Frames, Page};
use super::wakeups::Wakeup;
use crate::core::Core;
use crate::core::callbacks::Isolated;
use crate::event_loop::EventLoop;
use crate::event_loop::pacing::{External, Pacer};
use crate::sys::{self, Document};
use crate::web::frame::{self, Visibility};

const VISIBILITY_CHANGE: &str = "visibilitychange";

struct PageFrames {
    /// A worker has none.
    document: Option<Document>,
    on_visibility: JsValue,
}

/// Makes the page pace `pacer`, if it runs this loop and has not been given a pacer yet.
pub fn adopt(core: &Core, pacer: &Pacer) {
    let Some(page) = Page::driving(core).filter(|page| page.frames.get().is_none()) else { return };
    if page.wakeups.has_frames() {
        // A source that counts as dropped stops the timer, and lets the program install its own.
        let on_demand = Isolated::new(Location::caller(), Box::new(|_| {}) as Box<_>);
        pacer.set_external(core, External { on_demand, source: Weak::<()>::new() });
    }
    let frames = PageFrames {
        document: sys::global(&["document"]).map(Document::from),
        on_visibility: driver::callback(core, Wakeup::Visibility),
    };
    if let Some(document) = &frames.document {
        document.add_event_listener(VISIBILITY_CHANGE, &frames.on_visibility);
    }
    pacer.set_visibility(core, frames.visibility());
    page.frames.get_or_init(|| Box::new(frames));
}

impl PageFrames {
    fn visibility(&self) -> Visibility {
        let is_hidden = self.document.as_ref().is_some_and(Document::hidden);
        if is_hidden { Visibility::Hidden } else { Visibility::Visible }
    }
}

impl Frames for PageFrames {
    fn is_wanted(&self, core: &Core) -> bool {
        let pacer = core.local::<Pacer>();
        pacer.wants_frame() && !pacer.has_external()
    }

    fn draw(&self, event_loop: &EventLoop) {
        let core = &event_loop.core;
        if self.is_wanted(core) && !core.local::<Pacer>().caps_tick_at(core.clock().now()) {
            event_loop.render_now();
        }
    }

    fn follow_visibility(&self, event_loop: &EventLoop) {
        event_loop.enter(|| frame::set_visibility(self.visibility()));
    }

    fn stop(&self, core: &Core) {
        if let Some(document) = &self.document {
            document.remove_event_listener(VISIBILITY_CHANGE, &self.on_visibility);
        }
        if let Some(pacer) = core.existing_local::<Pacer>() {
            pacer.forget_dropped_external(core);
        }
    }
}
