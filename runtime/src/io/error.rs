//! Finds the OS error code inside an error that has a message.

use std::error::Error;
use std::{io, iter};

/// The system's code for `error`, or for the first of its causes that has one.
///
/// An [`io::Error`] holds a code or a message, never both. One of ours that names a path or an
/// address has the system's [`kind`](io::Error::kind), and the system's own error as its
/// [`source`](Error::source), so its [`raw_os_error`](io::Error::raw_os_error) method gives `None`.
/// This function finds the code in either sort, and inside errors that wrap them.
///
/// ```
/// let error = frameloop::block_on(frameloop::fs::read("absent.txt")).unwrap_err();
/// assert!(error.to_string().starts_with("cannot read absent.txt"));
/// assert_eq!(frameloop::io::raw_os_error(&error), Some(2));
/// ```
#[doc(alias = "errno")]
pub fn raw_os_error(error: &(dyn Error + 'static)) -> Option<i32> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // The `source` of an `io::Error` would skip the error that it wraps.
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
    .find_map(|error| error.downcast_ref::<io::Error>()?.raw_os_error())
}
