//! Where two features meet: closing, aborting, panicking and shutting down at awkward moments.

mod failures;
mod leaks;
mod messages;
mod threads;
