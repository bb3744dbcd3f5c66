//! The loop's spans and events for `tracing`.

use tracing::span::EnteredSpan;
use tracing::{Level, trace, trace_span, warn};

use super::activity::{Activity, Moment};
use super::entry::Entry;
use crate::core::Core;
use crate::core::probe::{Note, Span};

pub fn are_wanted() -> bool {
    tracing::span_enabled!(target: "frameloop", Level::TRACE)
}

pub fn enter(core: &Core, span: Activity<'_>) -> Option<EnteredSpan> {
    let span = match span {
        Activity::Core(Span::Task(task)) => trace_span!(
            target: "frameloop",
            "task",
            location = %task.location,
            name = task.name.as_deref(),
            queue = task.queue.name(),
            priority = ?task.priority,
            waited_us = task.waited_until(core.now()).as_micros() as u64,
        ),
        Activity::Core(Span::Callback(location)) => {
            trace_span!(target: "frameloop", "callback", %location)
        }
        Activity::Core(Span::Checkpoint) => trace_span!(target: "frameloop", "checkpoint"),
        Activity::Core(Span::Microtask(..)) | Activity::Core(Span::Resumed(_)) => return None,
        Activity::Frame => trace_span!(target: "frameloop", "frame"),
        Activity::Phase(phase) => trace_span!(target: "frameloop", "frame_phase", ?phase),
    };
    Some(span.entered())
}

pub fn note(core: &Core, note: Moment<'_>) {
    match note {
        Moment::Core(Note::TaskRan(task, start)) => {
            let ran_us = (core.now() - start).as_micros() as u64;
            trace!(name: "task_ran", target: "frameloop", location = %task.location, ran_us);
        }
        Moment::FrameBegan(_, missed) => trace!(name: "vsync", target: "frameloop", missed),
        Moment::IdlePeriod(start, end) => {
            trace!(name: "idle_period", target: "frameloop", length_us = (end - start).as_micros() as u64);
        }
        _ => {}
    }
}

pub fn entry(entry: &Entry) {
    match entry {
        Entry::LongTask(_) => warn!(name: "long_task", target: "frameloop", "{entry}"),
        Entry::LongIntake(_) => warn!(name: "long_intake", target: "frameloop", "{entry}"),
        Entry::LongFrame(_) => warn!(name: "long_frame", target: "frameloop", "{entry}"),
        _ => {}
    }
}
