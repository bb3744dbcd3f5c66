//! Pure state machines that are handed the time, the clock, and what differs between systems.
//!
//! Nothing here knows the thread's context or runs user code.

pub mod budget;
pub mod clock;
pub mod doorbell;
pub mod explain;
pub mod instant;
pub mod pool;
pub mod priority;
pub mod prune;
pub mod selector;
pub mod sync;
pub mod sys;
pub mod timer_store;
pub mod vsync;
