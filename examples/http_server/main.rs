//! An HTTP server that stays quick to answer while it is saturated with work.
//!
//! ```text
//! cargo run --release --example http_server -- 127.0.0.1:8080
//! curl 127.0.0.1:8080/health
//! curl 127.0.0.1:8080/work
//! ```
//!
//! Ctrl-C lets the requests in flight finish, and a second one ends it at once. `load.sh` measures
//! `/health` while `/work` is saturated.

mod routes;

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::process::ExitCode;

use clap::Parser;
use frameloop::hyper::{Io, Timer};
use frameloop::net::{TcpListener, TcpStream};
use frameloop::scheduler::{AbortController, AbortSignal};
use frameloop::{EventLoop, Priority, signal, spawn_at};
use futures_lite::future;
use hyper::server::conn::http1;
use hyper::service::service_fn;

/// Accepting, parsing and answering are brief, so they go ahead of the work that requests cause.
const NETWORK: Priority = Priority::UserBlocking;

/// Serves /health at high priority, and /work as sliced background work.
#[derive(Parser)]
struct Arguments {
    /// The IP address and port to listen on. Port 0 takes any free one.
    #[arg(default_value = "127.0.0.1:8080")]
    address: SocketAddr,
}

fn main() -> ExitCode {
    match run(Arguments::parse().address) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(address: SocketAddr) -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind(address)?;
    let event_loop = EventLoop::builder().build()?;
    let server = event_loop.enter(|| spawn_at(NETWORK, serve(listener)));
    // This returns when the last connection's task has ended.
    event_loop.run();
    Ok(event_loop.block_on(server)??)
}

async fn serve(listener: TcpListener) -> io::Result<()> {
    let (ctrl_c, shutdown) = (signal::ctrl_c(), AbortController::new());
    println!("listening on http://{}", listener.local_addr()?);
    let outcome = future::or(ctrl_c, accept(listener, shutdown.signal())).await;
    shutdown.abort();
    println!("finishing the requests in flight");
    outcome
}

async fn accept(listener: TcpListener, shutdown: &AbortSignal) -> io::Result<()> {
    loop {
        let (stream, peer) = listener.accept().await?;
        let connection = serve_connection(stream, shutdown.clone());
        spawn_at(NETWORK, async move {
            // A client that hangs up or falls silent is no news.
            match connection.await {
                Err(error) if error.is_parse() => eprintln!("{peer}: {error}"),
                _ => {}
            }
        });
    }
}

async fn serve_connection(stream: TcpStream, shutdown: AbortSignal) -> hyper::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(Timer::new());
    let mut connection = pin!(http.serve_connection(Io::new(stream), service_fn(routes::respond)));
    let told_to_stop = async {
        shutdown.aborted().await;
        None
    };
    if let Some(ended) = future::or(async { Some(connection.as_mut().await) }, told_to_stop).await {
        return ended;
    }
    // An idle connection closes now, and a busy one after its response.
    connection.as_mut().graceful_shutdown();
    connection.await
}
