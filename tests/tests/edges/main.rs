//! Where two features meet: closing, aborting, panicking and shutting down at awkward moments.

mod callbacks;
mod closing;
mod deadlines;
mod extremes;
mod failures;
mod hooks;
mod leaks;
mod messages;
mod nested_polls;
mod strictness;
mod threads;
