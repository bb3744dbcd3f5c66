//! Errors and panics, and who hears of them.

mod error;
mod panic;
mod post;
mod reporter;
mod unheard;

pub use error::{JoinError, LoopError};
pub use panic::{Caught, Panic, catch};
pub use post::PostError;
pub use reporter::{PanicPolicy, Reporter, print};
pub use unheard::Unheard;
