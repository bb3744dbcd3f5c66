//! Catching panics, and reporting errors that have no caller.

mod panic;
mod reporter;
mod unreported;

pub use panic::{Caught, Panic, catch};
pub use reporter::{PanicPolicy, Reporter, print};
pub use unreported::Unreported;

pub use crate::error::{JoinError, LoopError, PostError};
