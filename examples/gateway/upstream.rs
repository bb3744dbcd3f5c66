//! Stands for another service, which the gateway asks for prices.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::routing::get;

/// It runs for as long as the calling loop does.
pub async fn start() -> io::Result<SocketAddr> {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(
        axum::serve(listener, Router::new().route("/price", get(async || "4.20"))).into_future(),
    );
    Ok(address)
}
