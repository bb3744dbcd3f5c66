//! The app's style, layout and paint, and the damage that calls for each.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::surface::Surface;
use crate::core::callbacks::{Isolated, TakeCell};
use crate::core::{Core, Location};
use crate::event_loop::pacing::{Frame, FramePhase};

/// The app's part of a frame. A simple app implements [`paint`](Self::paint) alone.
///
/// Each step runs only if [`invalidate`] has called for it. A panic ends that step alone. Style and
/// layout get no [`Frame`], since [`flush_layout`] runs them outside any.
pub trait Renderer: 'static {
    /// Works out how things should look.
    fn style(&mut self) {}

    /// Works out where things go, and gives observed [`Node`](super::Node)s their rectangles. It
    /// runs again within the frame if a resize observer invalidates it.
    fn layout(&mut self) {}

    /// Draws.
    fn paint(&mut self, frame: Frame);

    /// Hands the result on, as to a [`Compositor`](crate::compositor::Compositor).
    fn commit(&mut self, frame: Frame) {
        let _ = frame;
    }
}

/// How much of the [`Renderer`]'s work a change undoes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Damage {
    /// Only how painted things are put together, such as an offset or an opacity: commit runs.
    Composite,
    /// How things look, but not where they are: style, paint and commit run.
    Paint,
    /// Sizes or positions: every step runs.
    Layout,
}

/// Makes `renderer` the current loop's, in place of any other, and asks for a full first frame.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn set_renderer(renderer: impl Renderer) {
    Surface::default_for("set_renderer").set_renderer(renderer);
}

/// Asks for a frame that repairs `level` of damage. Any number of calls give one frame.
///
/// Within a frame, the steps that are still to come repair it in that same frame.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn invalidate(level: Damage) {
    Surface::default_for("invalidate").invalidate(level);
}

/// Runs style and layout now, if they are out of date, as reading geometry does on the web.
///
/// Observers and paint still wait for the frame. Within the renderer's own steps it does nothing.
///
/// # Panics
///
/// Outside a loop.
#[track_caller]
pub fn flush_layout() {
    Surface::default_for("flush_layout").flush_layout();
}

/// One surface's renderer, and which of its steps must run.
#[derive(Default)]
pub(super) struct Pipeline {
    pub renderer: RefCell<Option<Isolated<SharedRenderer>>>,
    needs: [Cell<bool>; FramePhase::ALL.len()],
    is_in_step: Cell<bool>,
}

type SharedRenderer = Rc<TakeCell<dyn Renderer>>;

impl Surface {
    /// As [`set_renderer`].
    #[track_caller]
    pub fn set_renderer(&self, renderer: impl Renderer) {
        let shared: SharedRenderer = Rc::new(TakeCell::new(Box::new(renderer) as Box<_>));
        let renderer = Isolated::new(std::panic::Location::caller(), shared);
        self.0.core.update(|_| drop(self.0.pipeline.renderer.replace(Some(renderer))));
        self.invalidate(Damage::Layout);
    }

    /// Drops the renderer, as when its window has been closed.
    pub fn remove_renderer(&self) {
        self.0.core.update(|_| drop(self.0.pipeline.renderer.take()));
    }

    /// As [`invalidate`].
    pub fn invalidate(&self, level: Damage) {
        use FramePhase::{Commit, Layout, Paint, Style};
        let steps: &[_] = match level {
            Damage::Composite => &[Commit],
            Damage::Paint => &[Style, Paint, Commit],
            Damage::Layout => &[Style, Layout, Paint, Commit],
        };
        for &step in steps {
            self.0.pipeline.needs[step as usize].set(true);
        }
        self.0.core.update(|core| self.0.pacer.request_frame(core));
    }

    /// As [`flush_layout`].
    pub fn flush_layout(&self) {
        if self.0.pipeline.is_in_step.get() {
            return;
        }
        self.0.core.update(|core| {
            for (phase, step) in LAYOUT_STEPS {
                if let Some((location, run)) = self.0.pipeline.claim(core, phase, step) {
                    core.isolate(location, run);
                }
            }
        });
    }
}

type Step = fn(&mut dyn Renderer);

pub(super) const LAYOUT_STEPS: [(FramePhase, Step); 2] = [
    (FramePhase::Style, |renderer| renderer.style()),
    (FramePhase::Layout, |renderer| renderer.layout()),
];

impl Pipeline {
    pub fn is_damaged(&self) -> bool {
        self.needs.iter().any(Cell::get)
    }

    /// Marks `phase` as done. If it was needed and there is a renderer, returns the call to make.
    pub fn claim(
        &self,
        core: &Core,
        phase: FramePhase,
        step: impl FnOnce(&mut dyn Renderer),
    ) -> Option<(Location, impl FnOnce())> {
        let renderer =
            self.needs[phase as usize].take().then(|| self.renderer.borrow().clone())??;
        let location = renderer.location();
        let run = move || {
            self.is_in_step.set(true);
            core.isolate(location, || renderer.with(|renderer| step(renderer)));
            self.is_in_step.set(false);
        };
        Some((location, run))
    }
}
