//! The web platform's features, and Node's. The crate's root re-exports the public modules.

pub mod abort;
pub mod event;
pub mod frame;
pub mod message;
pub mod node;
pub mod node_lists;
pub mod node_phases;
pub mod profile;
pub mod promise;
pub mod timers;
