//! The kinds of span and event on a loop's timeline, as labels that pack into two bytes.

use crate::core::Location;
use crate::event_loop::pacing::FramePhase;
use crate::sched::MicrotaskKind;
use crate::sched::priority::Priority;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident),* $(,)?) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($(#[$doc])* $kind),* }

        const KINDS: &[Kind] = &[$(Kind::$kind),*];
    };
}

kinds! {
    Task,
    /// A task whose wait began when it was posted, so that it needs no `Post`.
    PostedTask,
    /// A poll of an offloaded future, on another thread.
    Offloaded,
    Callback,
    Resumed,
    Checkpoint,
    Microtask,
    Tick,
    Frame,
    Phase,
    Named,
    Intake,
    IdlePeriod,
    Measure,
    Mark,
    Vsync,
    /// A lock's holder has inherited a waiter's priority.
    Boost,
    /// When the next task was posted.
    Post,
    PostFromThread,
    /// A piece of the next record's name.
    Name,
    QueueName,
}

#[derive(Clone, Copy)]
pub struct Label {
    pub kind: Kind,
    /// A priority's rank, a phase's number, or the length of a piece of text.
    pub detail: u8,
}

impl Label {
    #[inline]
    pub fn to_bits(self) -> u16 {
        u16::from_le_bytes([self.kind as u8, self.detail])
    }

    pub fn from_bits(bits: u16) -> Label {
        let [kind, detail] = bits.to_le_bytes();
        Label { kind: KINDS[usize::from(kind)], detail }
    }

    pub fn priority(self) -> Priority {
        Priority::from_rank(self.detail.into())
    }

    pub fn phase(self) -> FramePhase {
        FramePhase::ALL[usize::from(self.detail)]
    }
}

impl Kind {
    #[inline]
    pub fn at(self, priority: Priority) -> Label {
        Label { kind: self, detail: priority.rank() as u8 }
    }
}

/// What is known of a task or another span as it begins. Spans nest.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub label: Label,
    pub location: Option<Location>,
    pub name: Option<&'a str>,
}

impl<'a> Span<'a> {
    pub const CHECKPOINT: Span<'static> = Span::new(Kind::Checkpoint, None, None);
    pub const FRAME: Span<'static> = Span::new(Kind::Frame, None, None);

    #[inline]
    pub const fn new(kind: Kind, location: Option<Location>, name: Option<&'a str>) -> Self {
        Span { label: Label { kind, detail: 0 }, location, name }
    }

    /// User code that is no task: a listener, an observer, a host's entry.
    #[inline]
    pub fn callback(location: Location) -> Self {
        Span::new(Kind::Callback, Some(location), None)
    }

    /// A poll of a named future outside its own task.
    pub fn resumed(name: &'a str) -> Self {
        Span::new(Kind::Resumed, None, Some(name))
    }

    #[inline]
    pub fn microtask(kind: MicrotaskKind, location: Location) -> Self {
        let kind = if kind == MicrotaskKind::Early { Kind::Tick } else { Kind::Microtask };
        Span::new(kind, Some(location), None)
    }

    pub fn phase(phase: FramePhase) -> Self {
        Span { label: Label { kind: Kind::Phase, detail: phase as u8 }, ..Span::FRAME }
    }
}
