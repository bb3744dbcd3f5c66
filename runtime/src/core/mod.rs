//! One loop's state, and what every feature builds on. It knows nothing of any feature.
//!
//! Each part owns its state and knows nothing of [`Core`], which only holds them together. What
//! takes several parts is a function of `&Core`, in the folder of its subject.
//!
//! One rule holds throughout: user code never runs, and is never dropped, while a `RefCell` is
//! borrowed or a lock is held. Whatever may own user code is moved out first.

pub mod callbacks;
pub mod context;
pub mod errors;
pub mod holds;
pub mod pool;
pub mod probe;
pub mod scheduling;
pub mod shutdown;
pub mod tasks;
pub mod threads;
pub mod waiting;

mod parts;

pub use parts::{Core, Local, Presence, Settings};

pub use crate::ground::Location;
