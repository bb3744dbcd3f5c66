//! The loop itself: building one, and turning it.

mod builder;
mod event_loop;
mod host;
mod phases;
mod turn;

pub use builder::Builder;
pub(crate) use builder::checked_capacity;
pub use event_loop::{EventLoop, TurnStatus, block_on};
