//! What a stretch or point of a loop's time was, in a form that packs into two bytes.

use super::activity::Activity;
use crate::core::Location;
use crate::core::probe::Span;
use crate::core::scheduling::MicrotaskKind;
use crate::ground::priority::Priority;
use crate::pacing::FramePhase;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident),* $(,)?) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($(#[$doc])* $kind),* }

        const KINDS: &[Kind] = &[$(Kind::$kind),*];
    };
}

kinds! {
    Task,
    /// One whose wait began when it was posted.
    PostedTask,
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
    Loan,
    /// Of the next task.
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

impl From<Kind> for Label {
    fn from(kind: Kind) -> Label {
        Label { kind, detail: 0 }
    }
}

/// What is known of a task or an activity as it begins.
#[derive(Clone, Copy)]
pub struct Heading<'a> {
    pub label: Label,
    pub location: Option<Location>,
    pub name: Option<&'a str>,
}

impl<'a> From<Activity<'a>> for Heading<'a> {
    fn from(activity: Activity<'a>) -> Self {
        let (label, location, name) = match activity {
            Activity::Core(Span::Callback(at)) => (Kind::Callback.into(), Some(at), None),
            Activity::Core(Span::Resumed(name)) => (Kind::Resumed.into(), None, Some(name)),
            Activity::Core(Span::Checkpoint) => (Kind::Checkpoint.into(), None, None),
            Activity::Core(Span::Microtask(MicrotaskKind::Ordinary, at)) => {
                (Kind::Microtask.into(), Some(at), None)
            }
            Activity::Core(Span::Microtask(MicrotaskKind::Tick, at)) => {
                (Kind::Tick.into(), Some(at), None)
            }
            Activity::Frame => (Kind::Frame.into(), None, None),
            Activity::Phase(phase) => {
                (Label { kind: Kind::Phase, detail: phase as u8 }, None, None)
            }
            Activity::Named(name, at) => (Kind::Named.into(), Some(at), Some(name)),
        };
        Heading { label, location, name }
    }
}
