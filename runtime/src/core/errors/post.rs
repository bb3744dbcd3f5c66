//! The error of a post that was refused.

use std::error::Error;
use std::fmt;

/// Work or a message that was refused, handed back.
#[non_exhaustive]
pub enum PostError<T> {
    /// The receiver is gone: the loop was dropped, or the queue, port or worker was closed.
    Closed(T),
    /// The receiver is bounded and has no room, or the loop holds as many tasks as it can.
    Full(T),
}

impl<T> PostError<T> {
    /// What was refused.
    pub fn into_inner(self) -> T {
        match self {
            PostError::Closed(work) | PostError::Full(work) => work,
        }
    }

    pub(crate) fn map<U>(self, f: impl FnOnce(T) -> U) -> PostError<U> {
        match self {
            PostError::Closed(work) => PostError::Closed(f(work)),
            PostError::Full(work) => PostError::Full(f(work)),
        }
    }
}

impl<T> fmt::Debug for PostError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            PostError::Closed(_) => "Closed(..)",
            PostError::Full(_) => "Full(..)",
        })
    }
}

impl<T> fmt::Display for PostError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            PostError::Closed(_) => "cannot post: the receiver has been closed or dropped",
            PostError::Full(_) => "cannot post: the receiver is full",
        })
    }
}

impl<T> Error for PostError<T> {}
