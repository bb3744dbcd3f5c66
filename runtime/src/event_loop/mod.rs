//! The loop itself: building one, and turning it.

mod builder;
mod embedding;
mod hosted;
pub mod idle;
mod launch;
#[cfg(test)]
mod limit_tests;
pub mod pacing;
#[cfg(target_family = "wasm")]
pub mod page;
mod running;
#[cfg(feature = "tokio")]
mod tokio;
pub mod turn;
#[cfg_attr(target_family = "wasm", path = "watcher_page.rs")]
mod watcher;

pub(crate) use builder::checked_capacity;
pub use builder::{Builder, block_on};
pub use hosted::TurnStatus;
pub use running::EventLoop;
