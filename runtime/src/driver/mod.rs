//! The loop itself: building one, and turning it.

mod builder;
mod embedding;
mod event_loop;
mod hosted;
mod launch;
#[cfg(test)]
mod limit_tests;
#[cfg(target_family = "wasm")]
mod page;
#[cfg(target_family = "wasm")]
mod page_failure;
mod phases;
#[cfg(feature = "tokio")]
mod tokio;
mod turn;
mod watcher;

pub(crate) use builder::checked_capacity;
pub use builder::{Builder, block_on};
pub use event_loop::EventLoop;
pub use hosted::TurnStatus;
