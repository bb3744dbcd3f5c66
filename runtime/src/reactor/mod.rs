//! Time and I/O: what the loop waits for, how it sleeps, and how it takes in what has arrived.

pub mod alarms;
pub mod events;
pub mod intake;
mod next_check;
mod park;
#[cfg(not(target_family = "wasm"))]
mod poller;
#[cfg_attr(not(target_family = "wasm"), path = "readiness.rs")]
#[cfg_attr(target_family = "wasm", path = "readiness_page.rs")]
mod readiness;
pub mod sleep;
#[cfg(not(target_family = "wasm"))]
mod source;
mod timer_store;
mod timers;

pub use next_check::{BATCH, Burst, FrameDeadline, NextCheck};
pub use park::{Driver, OnDeadlock, Parker, Slice, ThreadContext, Unpark};
#[cfg(target_family = "wasm")]
pub use readiness::Poller;
pub use readiness::Reactor;
#[cfg(unix)]
pub use source::RETRY_INTERVAL;
pub use timers::{Alarm, TimerClass, TimerId, Timers};
#[cfg(not(target_family = "wasm"))]
pub use {
    poller::Poller,
    readiness::Direction,
    source::{Connection, Source, retry_interrupted, retry_later},
};
