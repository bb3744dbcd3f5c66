//! The async ecosystem's own crates, running on this loop.

#[path = "../io/real_time.rs"]
mod real_time;
mod server;

mod channels;
mod combinators;
mod http;
mod locks;
#[cfg(unix)]
mod processes;
mod tls;
mod tokio_bound;
mod vectored;
