//! The steps of a frame.

/// A step of the rendering update. They are listed in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FramePhase {
    /// Continuous input, such as pointer moves.
    Input,
    /// Resize, scroll and media query events.
    Events,
    /// Animation frame callbacks.
    AnimationFrames,
    /// The renderer's style step.
    Style,
    /// The renderer's layout step.
    Layout,
    /// Resize observers. Style and layout run again after each round that changes something.
    ResizeObservers,
    /// Working out intersections. Their observers run in a later task.
    Intersections,
    /// The renderer's paint step.
    Paint,
    /// The renderer's commit step.
    Commit,
}

impl FramePhase {
    pub(crate) const ALL: [FramePhase; 9] = {
        use FramePhase::*;
        [
            Input,
            Events,
            AnimationFrames,
            Style,
            Layout,
            ResizeObservers,
            Intersections,
            Paint,
            Commit,
        ]
    };
}
