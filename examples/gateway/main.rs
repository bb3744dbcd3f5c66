//! A multi-tenant API on axum and redis, whose orders stay quick beside exports that fill every core.
//!
//! ```text
//! examples/gateway/run.sh          # start redis and the gateway on loopback, until Ctrl-C
//! curl -H 'x-tenant: acme' -d apples 127.0.0.1:8080/orders
//! curl -H 'x-tenant: acme' 127.0.0.1:8080/export 127.0.0.1:8080/metrics
//! examples/gateway/run.sh soak     # try it with clients that vanish, stall and send garbage
//! ```
//!
//! `routes` is ordinary axum and redis. What frameloop adds is in `main`.

mod metrics;
mod routes;

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::routing::{get, post};
use clap::Parser;
use frameloop::{Priority, performance, signal};
use frameloop_tower::{PriorityLayer, serve};
use metrics::Meters;
use redis::aio::ConnectionManager;
use tokio::net::TcpListener;

/// An API with urgent orders and bulk exports, which serves until Ctrl-C.
#[derive(Parser)]
struct Arguments {
    /// Where redis is, as a URL.
    redis: String,
    /// The address to serve on.
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// How many loops serve connections.
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: u16,
    /// For how many seconds a client may stall.
    #[arg(long, default_value_t = 75, value_parser = clap::value_parser!(u64).range(1..))]
    client_timeout: u64,
}

#[frameloop::main(tokio)]
async fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { redis, listen, threads, client_timeout } = Arguments::parse();
    // With a connection each, an order never waits behind an export's long reply.
    let redis = redis::Client::open(redis)?;
    let for_orders = ConnectionManager::new(redis.clone()).await?;
    let for_exports = ConnectionManager::new(redis).await?;
    let (listener, meters) = (TcpListener::bind(listen).await?, Meters::default());

    let bulk = PriorityLayer::new(Priority::Background)
        .offload()
        .fair_by(|request| request.headers.get(routes::TENANT).cloned())
        .shed_after(Duration::from_millis(500));
    let app = Router::new()
        .route("/orders", post(routes::order).with_state(for_orders))
        .route("/export", get(routes::export).with_state(for_exports).layer(bulk))
        .route("/metrics", get(metrics::scrape).with_state(meters.clone()));
    let ctrl_c = signal::ctrl_c();
    println!("listening on {}", listener.local_addr()?);
    serve(listener, app)
        .threads(threads.into())
        .client_timeout(Duration::from_secs(client_timeout))
        .on_each_loop(move || meters.add(performance::meter()))
        .with_graceful_shutdown(async { _ = ctrl_c.await })
        .await?;
    Ok(())
}
