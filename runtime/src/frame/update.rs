//! Updating the rendering: the steps of one frame, in the HTML standard's order.

use std::panic::Location;

use super::node::Changes;
use super::renderer::{Pipeline, Step};
use super::resize::{self, Round};
use super::viewport::Viewport;
use super::{callbacks, intersection};
use crate::core::Core;
use crate::core::scheduling::checkpoint;
use crate::event::input;
use crate::ground::selector::Reach;
use crate::pacing::{self, Frame, FramePhase, Pacer};
use crate::performance::{Activity, Moment, Monitor};

/// Draws a frame if one is due, unless `Control` or `Input` tasks may still go first.
#[inline]
pub(crate) fn render_if_due(core: &Core, pacer: &Pacer) {
    if pacer.is_frame_due(core) {
        render_unless_preempted(core, pacer);
    }
}

#[cold]
fn render_unless_preempted(core: &Core, pacer: &Pacer) {
    let now = core.synchronize();
    let patience_ends = pacer.overrides_tasks_at() + pacer.interval();
    if pacer.is_frame_due(core)
        && (now >= patience_ends || !core.tasks().has_runnable(Reach::Urgent))
    {
        render(core, pacer);
    }
}

pub(crate) fn render(core: &Core, pacer: &Pacer) {
    let frame = pacer.begin_frame(core);
    let update = Update {
        core,
        frame,
        viewport: &core.local(),
        changes: &core.local(),
        pipeline: &core.local(),
    };
    Monitor::tell(core, Moment::FrameBegan(frame.timestamp(), frame.missed()));
    // Callbacks are isolated one by one. This is for the destructors of what they let go of.
    Monitor::during(core, Activity::Frame, || core.isolate(Location::caller(), || update.run()));
    Monitor::tell(core, Moment::FrameEnded);
    pacer.end_frame(core, frame, update.has_work_left());
    checkpoint::perform(core);
}

struct Update<'a> {
    core: &'a Core,
    frame: Frame,
    viewport: &'a Viewport,
    changes: &'a Changes,
    pipeline: &'a Pipeline,
}

impl Update<'_> {
    fn run(&self) {
        let Update { core, frame, .. } = *self;
        self.phase(FramePhase::Input, || input::fire_batches_in_frame(core));
        self.phase(FramePhase::Events, || {
            self.viewport.fire_resize(core);
            self.changes.fire_scroll_events(core);
            self.viewport.fire_media_changes(core);
        });
        self.phase(FramePhase::AnimationFrames, || callbacks::run(core, frame));
        self.lay_out_until_sizes_settle();
        self.phase(FramePhase::Intersections, || intersection::check(core, frame));
        self.renderer_step(FramePhase::Paint, Step::Paint(frame));
        self.renderer_step(FramePhase::Commit, Step::Commit(frame));
    }

    fn lay_out_until_sizes_settle(&self) {
        let mut depth = 0;
        loop {
            self.renderer_step(FramePhase::Style, Step::Style);
            self.renderer_step(FramePhase::Layout, Step::Layout);
            match self.phase(FramePhase::ResizeObservers, || resize::run_round(self.core, depth)) {
                Round::Delivered(shallowest) => depth = shallowest,
                Round::Quiet => return self.changes.geometry.set(false),
                Round::Deferred => {
                    self.changes.geometry.set(true);
                    return resize::report_loop(self.core);
                }
            }
        }
    }

    fn renderer_step(&self, phase: FramePhase, step: Step) {
        if let Some((location, run)) = self.pipeline.claim(step) {
            self.phase(phase, || pacing::call(self.core, location, run));
        }
    }

    fn phase<R>(&self, phase: FramePhase, run: impl FnOnce() -> R) -> R {
        let started = self.core.clock().now();
        let result = Monitor::during(self.core, Activity::Phase(phase), run);
        Monitor::tell(self.core, Moment::PhaseRan(phase, self.core.clock().now() - started));
        result
    }

    /// Whether anything came too late for its step.
    fn has_work_left(&self) -> bool {
        input::has_batches(self.core)
            || self.viewport.has_changed()
            || self.changes.are_pending()
            || self.pipeline.is_damaged()
    }
}
