//! A tower layer that runs a route's handler, and then its response body, at a priority.
//!
//! ```
//! use frameloop::Priority;
//! use frameloop_tower::PriorityLayer;
//!
//! // With axum: `.route("/export", get(export).layer(bulk))`
//! let bulk = PriorityLayer::new(Priority::Background);
//! ```
//!
//! The server must run on a frameloop loop, as with `Builder::drive_tokio`. Whatever a handler
//! spawns, such as a WebSocket's task, does not inherit the priority.
#![deny(missing_docs, missing_debug_implementations)]

mod body;
mod exchange;
mod service;

pub use body::PriorityBody;
pub use service::{PriorityLayer, PriorityService, ResponseFuture};
