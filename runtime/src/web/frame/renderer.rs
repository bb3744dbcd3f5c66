//! The app's style, layout and paint, and the damage that calls for each.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::parts::Parts;
use super::surface::Surface;
use crate::core::callbacks::{Isolated, TakeCell};
use crate::core::{Core, Location};
use crate::event_loop::pacing::{Frame, Pacer};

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

#[derive(Clone, Copy)]
pub(super) enum Step {
    Style,
    Layout,
    Paint(Frame),
    Commit(Frame),
}

type SharedRenderer = Rc<TakeCell<dyn Renderer>>;

/// One surface's renderer, and which of its steps must run.
pub(super) struct Pipeline {
    pacer: Rc<Pacer>,
    renderer: RefCell<Option<Isolated<SharedRenderer>>>,
    /// Whether style, layout, paint and commit must run, in that order.
    needs: [Cell<bool>; 4],
    is_in_step: Cell<bool>,
}

/// Damages the default surface.
pub(super) fn damage(core: &Core, level: Damage) {
    Parts::default(core).pipeline.damage(core, level);
}

impl Pipeline {
    pub fn of(pacer: Rc<Pacer>) -> Pipeline {
        let (renderer, needs, is_in_step) = Default::default();
        Pipeline { pacer, renderer, needs, is_in_step }
    }

    pub fn set_renderer(&self, core: &Core, location: Location, renderer: Box<dyn Renderer>) {
        self.renderer.replace(Some(Isolated::new(location, Rc::new(TakeCell::new(renderer)))));
        self.damage(core, Damage::Layout);
    }

    pub fn remove_renderer(&self) {
        self.renderer.take();
    }

    pub fn damage(&self, core: &Core, level: Damage) {
        let [style, layout, paint, commit] = &self.needs;
        commit.set(true);
        if level != Damage::Composite {
            style.set(true);
            paint.set(true);
        }
        if level == Damage::Layout {
            layout.set(true);
        }
        self.pacer.request_frame(core);
    }

    pub fn flush_layout(&self, core: &Core) {
        if self.is_in_step.get() {
            return;
        }
        for step in [Step::Style, Step::Layout] {
            if let Some((location, run)) = self.claim(step) {
                core.isolate(location, run);
            }
        }
    }

    pub fn is_damaged(&self) -> bool {
        self.needs.iter().any(Cell::get)
    }

    /// Marks `step` as done. If it was needed and there is a renderer, returns the call to make.
    pub fn claim(&self, step: Step) -> Option<(Location, impl FnOnce())> {
        let [style, layout, paint, commit] = &self.needs;
        let is_needed = match step {
            Step::Style => style,
            Step::Layout => layout,
            Step::Paint(_) => paint,
            Step::Commit(_) => commit,
        };
        let renderer = is_needed.take().then(|| self.renderer.borrow().clone())??;
        let location = renderer.location();
        let run = move || {
            self.is_in_step.set(true);
            let _in_step = InStep(&self.is_in_step);
            renderer.with(|renderer| match step {
                Step::Style => renderer.style(),
                Step::Layout => renderer.layout(),
                Step::Paint(frame) => renderer.paint(frame),
                Step::Commit(frame) => renderer.commit(frame),
            });
        };
        Some((location, run))
    }
}

/// Clears `is_in_step` when it is dropped, so that a panic in a step does not leave the flag set.
struct InStep<'a>(&'a Cell<bool>);

impl Drop for InStep<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}
