//! The six priorities.

/// How urgent a task is. The loop runs the oldest task of the highest priority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "TaskPriority")]
pub enum Priority {
    /// Brief housekeeping that nothing may overtake, such as shutting down.
    Control,
    /// Handling the user's input. Goes ahead of a due frame.
    Input,
    /// Work that the user is waiting for.
    UserBlocking,
    /// Work whose result the user will see. Timers and messages run here.
    #[default]
    UserVisible,
    /// Work that can wait.
    Background,
    /// Work that runs only when there is no other, however long that takes.
    Idle,
}

impl Priority {
    pub(crate) const COUNT: usize = 6;

    pub(crate) const ALL: [Priority; Self::COUNT] = [
        Self::Control,
        Self::Input,
        Self::UserBlocking,
        Self::UserVisible,
        Self::Background,
        Self::Idle,
    ];

    /// The position in `ALL`: the lower, the more urgent.
    #[inline]
    pub(crate) const fn rank(self) -> usize {
        self as usize
    }

    /// The inverse of `rank`. It is a `match`, which unlike an index into `ALL` compiles to
    /// nothing.
    #[inline]
    pub(crate) const fn from_rank(rank: usize) -> Priority {
        match rank {
            0 => Self::Control,
            1 => Self::Input,
            2 => Self::UserBlocking,
            3 => Self::UserVisible,
            4 => Self::Background,
            _ => Self::Idle,
        }
    }

    #[inline]
    pub(crate) const fn outranks(self, other: Priority) -> bool {
        self.rank() < other.rank()
    }

    #[inline]
    pub(crate) fn most_urgent(priorities: [Option<Priority>; 2]) -> Option<Priority> {
        priorities.into_iter().flatten().min_by_key(|priority| priority.rank())
    }

    /// Whether tasks of this priority go ahead of a due frame and of a burst's intake.
    #[inline]
    pub(crate) const fn is_urgent(self) -> bool {
        self.outranks(Priority::UserBlocking)
    }
}
