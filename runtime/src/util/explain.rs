//! I/O errors that say what was being done.

use std::error::Error;
use std::{fmt, io};

/// Wraps `cause` in an error of the same kind that reads "cannot `verb` `subject`". The OS code is
/// only in its `source`, since an `io::Error` holds a code or a message, never both.
pub fn explain(verb: &str, subject: impl fmt::Display, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), Explained { attempt: format!("{verb} {subject}"), cause })
}

struct Explained {
    attempt: String,
    cause: io::Error,
}

impl fmt::Display for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}: {}", self.attempt, self.cause)
    }
}

/// `main` and `unwrap` print errors with `Debug`, so it shows the message too.
impl fmt::Debug for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

impl Error for Explained {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.cause)
    }
}
