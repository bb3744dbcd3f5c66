//! Time and I/O: what the loop waits for, how it sleeps, and how it takes in what has arrived.

pub mod alarms;
pub mod events;
pub mod intake;
mod lookout;
mod park;
mod poller;
mod reactor;
pub mod sleep;
mod source;
mod timers;

pub use lookout::{Appointment, BATCH, Burst, HostInput, Lookout};
#[cfg(feature = "tokio")]
pub use park::Guest;
pub use park::{Park, Parker, Unpark};
pub use poller::Poller;
pub use reactor::{Direction, Reactor};
pub use source::Source;
pub use timers::{Alarm, TimerClass, TimerId, Timers};
