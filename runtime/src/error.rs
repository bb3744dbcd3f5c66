//! The public errors of tasks, posts and the error hook.

use std::error::Error;
use std::{fmt, io};

use crate::core::errors::Panic;

/// Why a task, or a thread that the loop started, has no output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinError {
    /// It was aborted or terminated, or its queue was closed, or its loop was dropped.
    Cancelled,
    /// It panicked.
    Panicked(Panic),
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            JoinError::Cancelled => f.write_str("the task was cancelled"),
            JoinError::Panicked(panic) => panic.fmt(f),
        }
    }
}

impl Error for JoinError {}

/// What the loop's error hook is told. See [`Builder::on_error`](crate::Builder::on_error).
#[derive(Debug)]
#[non_exhaustive]
pub enum LoopError {
    /// A task, a callback, a destructor, a worker or a compositor panicked.
    Panic(Panic),
    /// A promise was rejected and nothing handled it.
    #[non_exhaustive]
    UnhandledRejection {
        /// The reason, as `Debug` prints it.
        reason: String,
        /// Where the promise was made.
        location: &'static std::panic::Location<'static>,
    },
    /// Resize observers kept changing sizes, so some changes wait for the next frame.
    ResizeLoop,
    /// A write failed, and no caller was waiting for its result.
    #[non_exhaustive]
    UnreportedIo {
        /// The failure, which names the file.
        error: io::Error,
    },
}

impl fmt::Display for LoopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LoopError::Panic(panic) => panic.fmt(f),
            LoopError::UnhandledRejection { reason, location } => {
                write!(f, "unhandled rejection of the promise from {location}: {reason}")
            }
            LoopError::ResizeLoop => f.write_str("the resize loop ended with changes undelivered"),
            LoopError::UnreportedIo { error } => error.fmt(f),
        }
    }
}

impl Error for LoopError {}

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
