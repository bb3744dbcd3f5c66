//! The loop's spans and events for `tracing`.

use std::cell::{Cell, RefCell};
use std::panic::Location;

use tracing::span::EnteredSpan;
use tracing::{Level, field, trace, trace_span, warn};

use super::entry::Entry;
use super::label::{Kind, Span};
use crate::core::probe::{Note, TaskInfo};
use crate::core::{Core, context};
use crate::util::instant::Instant;

/// The `tracing` spans that are entered. A subscriber is the user's code, so its panics are caught.
#[derive(Default)]
pub struct TracingSpans {
    are_wanted: Cell<bool>,
    /// Whether spans are wanted, or any is still entered.
    is_busy: Cell<bool>,
    entered: RefCell<Vec<Option<EnteredSpan>>>,
}

impl TracingSpans {
    /// Asks the subscriber whether it wants spans.
    pub fn review(&self) -> bool {
        self.are_wanted.set(tracing::span_enabled!(target: "frameloop", Level::TRACE));
        self.is_busy.set(self.are_wanted.get() || !self.entered.borrow().is_empty());
        self.are_wanted.get()
    }

    /// Whether the loop must call `enter` for each span.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    #[inline(always)]
    pub fn exit(&self) {
        if self.is_busy.get() {
            self.pop();
        }
    }

    pub fn note(&self, core: &Core, note: Note<'_>) {
        if self.are_wanted.get() {
            core.isolate(Location::caller(), || emit(core, note));
        }
    }

    #[inline(never)]
    pub fn enter(&self, span: impl FnOnce() -> Option<tracing::Span>) {
        let entered =
            context::current(|core| core.isolate(Location::caller(), || Some(span()?.entered())));
        self.entered.borrow_mut().push(entered.flatten());
    }

    #[inline(never)]
    fn pop(&self) {
        let entered = self.entered.borrow_mut().pop();
        context::current(|core| core.isolate(Location::caller(), || drop(entered)));
    }
}

pub fn of_task(task: &TaskInfo, start: Instant) -> tracing::Span {
    trace_span!(
        target: "frameloop",
        "task",
        location = %task.location,
        name = task.name,
        queue = task.queue_name(),
        priority = ?task.priority,
        waited_us = task.waited_until(start).as_micros() as u64,
    )
}

pub fn of_span(Span { label, location, name }: Span<'_>) -> Option<tracing::Span> {
    let location = location.map(field::display);
    Some(match label.kind {
        Kind::Callback => trace_span!(target: "frameloop", "callback", location),
        Kind::Checkpoint => trace_span!(target: "frameloop", "checkpoint"),
        Kind::Frame => trace_span!(target: "frameloop", "frame"),
        Kind::Phase => trace_span!(target: "frameloop", "frame_phase", phase = ?label.phase()),
        Kind::Named => trace_span!(target: "frameloop", "span", name, location),
        _ => return None,
    })
}

fn emit(core: &Core, note: Note<'_>) {
    match note {
        Note::TaskRan(task, start) => {
            let ran_us = (core.now() - start).as_micros() as u64;
            trace!(name: "task_ran", target: "frameloop", location = %task.location, ran_us);
        }
        Note::FrameBegan(_, missed) => trace!(name: "vsync", target: "frameloop", missed),
        Note::IdlePeriod(start, end) => {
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
