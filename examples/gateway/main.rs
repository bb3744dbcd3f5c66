//! An axum service on every core, whose orders stay quick beside bulk exports.
//!
//! ```text
//! cargo run --release --example gateway                        # load it, and show the result
//! cargo run --release --example gateway -- --serve 127.0.0.1:8080
//! curl -d apples 127.0.0.1:8080/orders
//! curl 127.0.0.1:8080/export 127.0.0.1:8080/metrics
//! ```
//!
//! `routes` is ordinary axum, with one layer on the export. `server` starts a loop on each core.
//! `/updates` is a WebSocket that tells of each order.

mod load;
mod metrics;
mod routes;
mod server;
mod upstream;

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use clap::Parser;
use frameloop::Priority;
use frameloop_examples::{grouped, millis};

use crate::server::{ORDERS, Server};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// An axum service with urgent orders and bulk exports. By default it loads itself on loopback, with
/// and without priorities, and prints how the orders fared.
#[derive(Parser)]
struct Arguments {
    /// Serve on this address until Ctrl-C, with no load.
    #[arg(long, value_name = "ADDRESS")]
    serve: Option<SocketAddr>,
    /// How long each load lasts.
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
}

#[frameloop::main(tokio)]
async fn main() -> Result {
    let Arguments { serve, seconds } = Arguments::parse();
    let upstream = upstream::start().await?;
    let Some(address) = serve else { return compare(upstream, Duration::from_secs(seconds)).await };
    let (ctrl_c, loops) = (frameloop::signal::ctrl_c(), server::most_loops()?);
    let server = Server::start(address, upstream, Priority::Background, loops)?;
    println!("listening on http://{} with {loops} loops", server.address);
    ctrl_c.await?;
    println!("finishing the requests in flight");
    server.stop().await
}

async fn compare(upstream: SocketAddr, length: Duration) -> Result {
    // On a core that it shared with the load, an order would wait for the system's scheduler.
    let loops = server::most_loops()?.saturating_sub(1).max(1);
    println!("Orders, one at a time, beside {} streaming exports for {length:?}", load::EXPORTS);
    println!("Loops that serve: {loops}. The load has a thread of its own.\n");
    println!(
        "{:<24}{:>8}{:>10}{:>10}{:>9}{:>14}",
        "exports run at", "orders", "median", "p99", "updates", "rows exported"
    );
    for (title, bulk) in [("the orders' priority", ORDERS), ("Background", Priority::Background)] {
        let server = Server::start((Ipv4Addr::LOCALHOST, 0).into(), upstream, bulk, loops)?;
        let load::Outcome { waits, updates, rows } = load::run(server.address, length).await?;
        server.stop().await?;
        let [median, p99] = [50, 99].map(|percent| millis(waits[waits.len() * percent / 100]));
        println!(
            "{title:<24}{:>8}{median:>10}{p99:>10}{updates:>9}{:>14}",
            waits.len(),
            grouped(rows)
        );
    }
    Ok(())
}
