//! An HTTP server, and tower layers that give a route a priority, share it between tenants and shed
//! load.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use axum::{Router, routing::get};
//! use frameloop::Priority;
//! use frameloop_tower::PriorityLayer;
//!
//! async fn run(listener: tokio::net::TcpListener) -> std::io::Result<()> {
//!     let bulk = PriorityLayer::new(Priority::Background)
//!         .offload()
//!         .fair_by(|request| request.headers.get("x-tenant").cloned())
//!         .shed_after(Duration::from_secs(1));
//!     let app = Router::new().route("/export", get(async || "a row\n").layer(bulk));
//!     frameloop_tower::serve(listener, app).await
//! }
//! ```
//!
//! The server must run on a loop that drives tokio, as with `#[frameloop::main(tokio)]`.
#![deny(missing_docs, missing_debug_implementations)]

mod body;
mod exchange;
mod fair;
mod pace;
mod relay;
mod run_times;
mod serve;
mod service;
mod shed;
mod spawning;

pub use body::PriorityBody;
pub use serve::{App, Serve, serve};
pub use service::{PriorityLayer, PriorityService, ResponseFuture};
pub use spawning::{SpawnLayer, SpawnService};
