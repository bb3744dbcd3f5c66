//! Pure state machines that are handed the time, the clock, and what differs between systems.
//!
//! Nothing here knows the thread's context or runs user code.

pub mod budget;
pub mod clock;
pub mod deque;
pub mod explain;
pub mod instant;
pub mod mostly_sorted;
pub mod priority;
pub mod prune;
pub mod selector;
pub mod shared_location;
pub mod sync;
pub mod sys;
pub mod timer_store;

/// Where in the user's program something was asked for.
pub type Location = &'static std::panic::Location<'static>;
