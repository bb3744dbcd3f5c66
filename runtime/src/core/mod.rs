//! Holds together a loop's parts: `task`, `sched`, `reactor` and `remote`. None of them knows of
//! any feature.
//!
//! Each part owns its state. An operation on several parts is a function of `&Core`, in the folder
//! of its subject.
//!
//! One rule holds throughout: user code never runs, and is never dropped, while a `RefCell` is
//! borrowed or a lock is held. Whatever may own user code is moved out first.

pub mod callbacks;
pub mod context;
pub mod errors;
pub mod host;
pub mod keep_alive;
pub mod pool;
pub mod probe;
pub mod shutdown;

mod parts;

pub use parts::{Core, Local, Presence, Settings};

pub use crate::util::Location;
