//! Abort signals. They are public in `scheduler`, and stand here because `event` needs them first.

mod reason;
mod signal;
mod token;

pub use reason::AbortReason;
pub use signal::{AbortController, AbortSignal};
pub use token::{AbortListener, AbortToken};
