//! Clocks and containers, which know nothing of a loop.

pub mod btree;
#[cfg(any(target_family = "wasm", test))]
mod btree_page;
pub mod clock;
pub mod deque;
pub mod explain;
pub mod id_map;
pub mod instant;
pub mod mostly_sorted;
pub mod optional;
pub mod prune;
mod seed;
pub mod shared_location;
pub mod sync;
pub mod virtual_clock;

/// Where in the user's program something was asked for.
pub type Location = &'static std::panic::Location<'static>;
