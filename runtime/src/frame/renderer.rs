//! The app's style, layout and paint, and the damage that calls for each.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::core::callbacks::Lent;
use crate::core::{Core, Local, Location, context};
use crate::pacing::{self, Frame};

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
    let location = std::panic::Location::caller();
    context::with("set_renderer", |core| {
        let renderer = Rc::new(Lent::<dyn Renderer>::new(Box::new(renderer)));
        core.local::<Pipeline>().renderer.replace(Some((location, renderer)));
        damage(core, Damage::Layout);
    });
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
    context::with("invalidate", |core| damage(core, level));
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
    context::with("flush_layout", |core| {
        let pipeline = core.local::<Pipeline>();
        if pipeline.is_in_step.get() {
            return;
        }
        for step in [Step::Style, Step::Layout] {
            if let Some((location, run)) = pipeline.claim(step) {
                core.isolate(location, run);
            }
        }
    });
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Style,
    Layout,
    Paint(Frame),
    Commit(Frame),
}

type SharedRenderer = Rc<Lent<dyn Renderer>>;

#[derive(Default)]
pub(super) struct Pipeline {
    renderer: RefCell<Option<(Location, SharedRenderer)>>,
    needs_style: Cell<bool>,
    needs_layout: Cell<bool>,
    needs_paint: Cell<bool>,
    needs_commit: Cell<bool>,
    is_in_step: Cell<bool>,
}

impl Local for Pipeline {
    fn new(_: &Core) -> Self {
        Pipeline::default()
    }
}

pub(super) fn damage(core: &Core, level: Damage) {
    let pipeline = core.local::<Pipeline>();
    pipeline.needs_commit.set(true);
    if level != Damage::Composite {
        pipeline.needs_style.set(true);
        pipeline.needs_paint.set(true);
    }
    if level == Damage::Layout {
        pipeline.needs_layout.set(true);
    }
    pacing::request_frame(core);
}

impl Pipeline {
    pub fn is_damaged(&self) -> bool {
        [&self.needs_style, &self.needs_layout, &self.needs_paint, &self.needs_commit]
            .into_iter()
            .any(Cell::get)
    }

    /// Marks `step` as done. If it was needed and there is a renderer, returns the call to make.
    pub fn claim(&self, step: Step) -> Option<(Location, impl FnOnce())> {
        let is_needed = match step {
            Step::Style => &self.needs_style,
            Step::Layout => &self.needs_layout,
            Step::Paint(_) => &self.needs_paint,
            Step::Commit(_) => &self.needs_commit,
        };
        let (location, renderer) = is_needed.take().then(|| self.renderer.borrow().clone())??;
        let run = move || {
            let _in_step = InStep::enter(&self.is_in_step);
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

/// Clears the flag even if the step panics.
struct InStep<'a>(&'a Cell<bool>);

impl<'a> InStep<'a> {
    fn enter(flag: &'a Cell<bool>) -> Self {
        flag.set(true);
        InStep(flag)
    }
}

impl Drop for InStep<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}
