//! Updating the rendering: the steps of one frame, in the HTML standard's order.

use super::intersection;
use super::node::Changes;
use super::renderer::{LAYOUT_STEPS, Renderer};
use super::resize::{self, Round};
use super::surface::Surface;
use crate::core::probe::{Note, Span};
use crate::core::{Core, Location};
use crate::event_loop::pacing::{self, Frame, FramePhase, FrameSchedule};
use crate::sched::checkpoint;
use crate::sched::selector::PriorityMask;
use crate::web::Web;
use crate::web::event::input;

/// A host's own paint callback, and the location that passed it.
pub(crate) type HostPaint<'a> = (Location, Box<dyn FnOnce(Frame) + 'a>);

/// Draws the frames that are due, unless `Control` or `Input` tasks may still go first.
#[inline]
pub(crate) fn render_if_due(core: &Core, schedule: &FrameSchedule) {
    if schedule.is_frame_due(core) {
        schedule.render.get()(core, schedule);
    }
}

#[cold]
pub(crate) fn render_unless_preempted(core: &Core, schedule: &FrameSchedule) {
    let now = core.synchronize();
    let due = schedule.due_by(now);
    let surfaces = || due.iter().filter_map(|&id| Surface::find(core, id));
    let interval = surfaces().map(|surface| surface.0.pacer.interval()).min().unwrap_or_default();
    if schedule.is_frame_due(core)
        && (now >= schedule.overrides_tasks_at() + interval
            || !core.tasks().has_runnable(PriorityMask::Urgent))
    {
        // The test is repeated for each surface, since one surface's frame may cancel another's.
        for surface in surfaces().filter(|surface| surface.0.pacer.next_frame() <= now) {
            render(core, &surface, None);
        }
    }
}

pub(crate) fn render(core: &Core, surface: &Surface, host_paint: Option<HostPaint<'_>>) {
    let frame = surface.0.pacer.begin_frame(core);
    let web = Web::of(core);
    let nodes = surface.is_default(core).then_some(&web.rendering.changes);
    let update = Update { core, frame, surface, nodes };
    core.probe().note(Note::FrameBegan(frame.timestamp(), frame.missed()));
    // Each callback is isolated already. This catches panics in the destructors of what the steps
    // drop.
    let run = || core.isolate(std::panic::Location::caller(), || update.run(host_paint));
    core.probe().timed_span(core.clock(), Span::FRAME, run);
    surface.0.pacer.end_frame(core, frame, update.has_work_left());
    checkpoint::perform(core);
}

struct Update<'a> {
    core: &'a Core,
    frame: Frame,
    surface: &'a Surface,
    /// Only the default surface has nodes, observers and continuous input.
    nodes: Option<&'a Changes>,
}

impl Update<'_> {
    fn run(&self, host_paint: Option<HostPaint<'_>>) {
        let Update { core, frame, surface, nodes } = *self;
        if nodes.is_some() {
            self.phase(FramePhase::Input, || input::fire_batches_in_frame(core));
        }
        self.phase(FramePhase::Events, || {
            surface.0.viewport.fire_resize(core, &surface.0.events);
            if let Some(nodes) = nodes {
                nodes.fire_scroll_events(core);
            }
            surface.0.viewport.fire_media_changes(core);
        });
        self.phase(FramePhase::AnimationFrames, || surface.run_callbacks(core, frame));
        self.lay_out_until_sizes_settle();
        if nodes.is_some() {
            self.phase(FramePhase::Intersections, || intersection::check(core, frame));
        }
        self.renderer_step(FramePhase::Paint, |renderer| renderer.paint(frame));
        if let Some((location, paint)) = host_paint {
            self.phase(FramePhase::Paint, || pacing::call(core, location, || paint(frame)));
        }
        self.renderer_step(FramePhase::Commit, |renderer| renderer.commit(frame));
    }

    fn lay_out_until_sizes_settle(&self) {
        let mut depth = 0;
        loop {
            for (phase, step) in LAYOUT_STEPS {
                self.renderer_step(phase, step);
            }
            let Some(nodes) = &self.nodes else { return };
            match self.phase(FramePhase::ResizeObservers, || resize::run_round(self.core, depth)) {
                Round::Delivered(shallowest) => depth = shallowest,
                Round::Quiet => return nodes.geometry.set(false),
                Round::Deferred => {
                    nodes.geometry.set(true);
                    return resize::report_loop(self.core);
                }
            }
        }
    }

    fn renderer_step(&self, phase: FramePhase, step: impl FnOnce(&mut dyn Renderer)) {
        if let Some((location, run)) = self.surface.0.pipeline.claim(self.core, phase, step) {
            self.phase(phase, || pacing::call(self.core, location, run));
        }
    }

    fn phase<R>(&self, phase: FramePhase, run: impl FnOnce() -> R) -> R {
        self.core.probe().timed_span(self.core.clock(), Span::phase(phase), run)
    }

    /// Whether anything came too late for its step.
    fn has_work_left(&self) -> bool {
        self.nodes.is_some_and(|nodes| nodes.are_pending() || input::has_batches(self.core))
            || self.surface.0.viewport.has_changed()
            || self.surface.0.pipeline.is_damaged()
    }
}
