//! Time and I/O: what the loop waits for, how it sleeps, and how it takes in what has arrived.

pub mod alarms;
pub mod events;
pub mod intake;
mod lookout;
mod park;
#[cfg(not(target_family = "wasm"))]
mod poller;
#[cfg_attr(not(target_family = "wasm"), path = "reactor.rs")]
#[cfg_attr(target_family = "wasm", path = "reactor_page.rs")]
mod reactor;
pub mod sleep;
#[cfg(not(target_family = "wasm"))]
mod source;
mod timers;

pub use lookout::{Appointment, BATCH, Burst, HostInput, Lookout};
#[cfg(feature = "tokio")]
pub use park::Guest;
pub use park::{OnDeadlock, Park, Parker, Unpark};
#[cfg(target_family = "wasm")]
pub use reactor::Poller;
pub use reactor::Reactor;
pub use timers::{Alarm, TimerClass, TimerId, Timers};
#[cfg(not(target_family = "wasm"))]
pub use {poller::Poller, reactor::Direction, source::Source};
