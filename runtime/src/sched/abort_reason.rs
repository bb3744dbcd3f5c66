//! Why work was aborted.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// Why work was aborted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum AbortReason {
    /// A controller aborted, giving no reason.
    #[doc(alias = "AbortError")]
    Aborted,
    /// The delay of [`AbortSignal::timeout`](crate::scheduler::AbortSignal::timeout) passed.
    #[doc(alias = "TimeoutError")]
    TimedOut,
    /// The task's queue was closed, or its loop dropped.
    Closed,
    /// The app's own reason. See [`AbortReason::other`].
    Other(Arc<dyn Error + Send + Sync>),
}

impl AbortReason {
    /// A reason of the app's own: any error, or a string.
    pub fn other(error: impl Into<Box<dyn Error + Send + Sync>>) -> AbortReason {
        AbortReason::Other(error.into().into())
    }
}

impl fmt::Display for AbortReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AbortReason::Aborted => f.write_str("the operation was aborted"),
            AbortReason::TimedOut => f.write_str("the operation timed out"),
            AbortReason::Closed => f.write_str("the task's queue was closed"),
            AbortReason::Other(error) => error.fmt(f),
        }
    }
}

impl Error for AbortReason {}
