//! The stack of spans that a loop is in, which other threads can read.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

use super::label::{Kind, Label, Span};
use crate::core::Location;
use crate::util::instant::Instant;
use crate::util::shared_location::SharedLocation;

/// Deeper spans are counted, and not shown.
const LEVELS: usize = 16;
const HAS_NAME: u32 = 1 << 16;

#[derive(Default)]
struct Level {
    start: AtomicU64,
    real_start: AtomicU64,
    label: AtomicU32,
    location: SharedLocation,
    name: Mutex<String>,
}

/// Only the loop's thread opens and closes spans.
#[derive(Default)]
pub struct OpenSpans {
    /// Whether the loop's clock is or has been virtual, and so differs from the OS clock.
    has_own_time: AtomicBool,
    depth: AtomicUsize,
    levels: [Level; LEVELS],
}

pub struct OpenSpan {
    pub label: Label,
    pub location: Option<Location>,
    pub name: Option<String>,
    /// When the span began on the loop's clock, and on the OS clock.
    pub start: Instant,
    pub real_start: Instant,
    /// For a checkpoint, its latest microtask.
    pub latest_microtask: Option<(Kind, Location)>,
}

impl OpenSpans {
    pub fn note_virtual_time(&self) {
        self.has_own_time.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn open(&self, Span { label, location, name }: Span<'_>, start: Instant) {
        let depth = self.depth.load(Relaxed);
        if let Some(level) = self.levels.get(depth) {
            let real_start =
                if self.has_own_time.load(Relaxed) { Instant::real_now() } else { start };
            level.real_start.store(real_start.as_nanos(), Relaxed);
            level.start.store(start.as_nanos(), Relaxed);
            level.location.set(location);
            let has_name = name.map_or(0, |name| level.set_name(name));
            level.label.store(u32::from(label.to_bits()) | has_name, Relaxed);
        }
        self.depth.store(depth + 1, Release);
    }

    #[inline]
    pub fn close(&self) {
        self.depth.store(self.depth.load(Relaxed) - 1, Release);
    }

    /// The open spans, outermost first. There are none if the outermost ended during the read.
    pub fn read(&self) -> Vec<OpenSpan> {
        let began = || self.levels[0].real_start.load(Acquire);
        let (first_began, depth) = (began(), self.depth.load(Acquire).min(LEVELS));
        let spans = (0..depth).map(|depth| self.read_level(depth)).collect();
        if began() == first_began && self.depth.load(Acquire) > 0 { spans } else { Vec::new() }
    }

    /// How far the loop's clock has got, as well as another thread can tell.
    pub fn now(&self, open: &[OpenSpan]) -> Instant {
        open.last()
            .filter(|_| self.has_own_time.load(Relaxed))
            .map_or_else(Instant::real_now, |span| span.start)
    }

    fn read_level(&self, depth: usize) -> OpenSpan {
        let level = &self.levels[depth];
        let bits = level.label.load(Relaxed);
        let label = Label::from_bits(bits as u16);
        // A level is not cleared when it closes, so the next still holds a checkpoint's latest microtask.
        let inner = self.levels.get(depth + 1).filter(|_| label.kind == Kind::Checkpoint);
        let microtask = |inner: &Level| {
            Some((Label::from_bits(inner.label.load(Relaxed) as u16).kind, inner.location.get()?))
        };
        OpenSpan {
            label,
            location: level.location.get(),
            name: (bits & HAS_NAME != 0).then(|| level.name.lock().clone()),
            start: Instant::from_nanos(level.start.load(Relaxed)),
            real_start: Instant::from_nanos(level.real_start.load(Relaxed)),
            latest_microtask: inner
                .and_then(microtask)
                .filter(|(kind, _)| matches!(kind, Kind::Microtask | Kind::Tick)),
        }
    }
}

impl Level {
    #[inline(never)]
    fn set_name(&self, name: &str) -> u32 {
        name.clone_into(&mut self.name.lock());
        HAS_NAME
    }
}
