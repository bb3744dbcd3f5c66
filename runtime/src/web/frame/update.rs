//! Updating the rendering: the steps of one frame, in the HTML standard's order.

use super::intersection;
use super::node::Changes;
use super::parts::Parts;
use super::renderer::Step;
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
pub(crate) type HostPaint<'a> = (Location, &'a mut dyn FnMut(Frame));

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
    let surfaces = || due.iter().filter_map(|&id| Parts::find(core, id));
    let interval = surfaces().map(|parts| parts.pacer.interval()).min().unwrap_or_default();
    if schedule.is_frame_due(core)
        && (now >= schedule.overrides_tasks_at() + interval
            || !core.tasks().has_runnable(PriorityMask::Urgent))
    {
        // The test is repeated for each surface, since one surface's frame may cancel another's.
        for parts in surfaces().filter(|parts| parts.pacer.next_frame() <= now) {
            render(core, &Surface(parts), None);
        }
    }
}

pub(crate) fn render(core: &Core, Surface(parts): &Surface, host_paint: Option<HostPaint<'_>>) {
    let frame = parts.pacer.begin_frame(core);
    let web = Web::of(core);
    let nodes = parts.is_default(core).then_some(&web.rendering.changes);
    let update = Update { core, frame, parts, nodes };
    core.probe().note(Note::FrameBegan(frame.timestamp(), frame.missed()));
    // Each callback is isolated already. This catches panics in the destructors of what the steps
    // drop.
    let run = || core.isolate(std::panic::Location::caller(), || update.run(host_paint));
    core.probe().timed_span(core.clock(), Span::FRAME, run);
    parts.pacer.end_frame(core, frame, update.has_work_left());
    checkpoint::perform(core);
}

struct Update<'a> {
    core: &'a Core,
    frame: Frame,
    parts: &'a Parts,
    /// Only the default surface has nodes, observers and continuous input.
    nodes: Option<&'a Changes>,
}

impl Update<'_> {
    fn run(&self, host_paint: Option<HostPaint<'_>>) {
        let Update { core, frame, parts, nodes } = *self;
        if nodes.is_some() {
            self.phase(FramePhase::Input, || input::fire_batches_in_frame(core));
        }
        self.phase(FramePhase::Events, || {
            parts.viewport.fire_resize(core, &parts.events);
            if let Some(nodes) = nodes {
                nodes.fire_scroll_events(core);
            }
            parts.viewport.fire_media_changes(core);
        });
        self.phase(FramePhase::AnimationFrames, || parts.callbacks.run(core, frame));
        self.lay_out_until_sizes_settle();
        if nodes.is_some() {
            self.phase(FramePhase::Intersections, || intersection::check(core, frame));
        }
        self.renderer_step(FramePhase::Paint, Step::Paint(frame));
        if let Some((location, paint)) = host_paint {
            self.phase(FramePhase::Paint, || pacing::call(core, location, || paint(frame)));
        }
        self.renderer_step(FramePhase::Commit, Step::Commit(frame));
    }

    fn lay_out_until_sizes_settle(&self) {
        let mut depth = 0;
        loop {
            self.renderer_step(FramePhase::Style, Step::Style);
            self.renderer_step(FramePhase::Layout, Step::Layout);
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

    fn renderer_step(&self, phase: FramePhase, step: Step) {
        if let Some((location, run)) = self.parts.pipeline.claim(step) {
            self.phase(phase, || pacing::call(self.core, location, run));
        }
    }

    fn phase<R>(&self, phase: FramePhase, run: impl FnOnce() -> R) -> R {
        self.core.probe().timed_span(self.core.clock(), Span::phase(phase), run)
    }

    /// Whether anything came too late for its step.
    fn has_work_left(&self) -> bool {
        self.nodes.is_some_and(|nodes| nodes.are_pending() || input::has_batches(self.core))
            || self.parts.viewport.has_changed()
            || self.parts.pipeline.is_damaged()
    }
}
