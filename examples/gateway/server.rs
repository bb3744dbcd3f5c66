//! One loop on each core, all listening on one address.

use std::net::SocketAddr;
use std::sync::Arc;
use std::{io, thread};

use axum::serve::ListenerExt;
use frameloop::net::TcpListener;
use frameloop::worker::{Port, Worker};
use frameloop::{PanicPolicy, Priority, performance};
use futures_lite::StreamExt;

use crate::Result;
use crate::routes::{self, Shared};

/// Of tokio's tasks, and so of every route that has no layer.
pub const ORDERS: Priority = Priority::UserBlocking;

/// So that exports still move beside a flood of orders.
const SHARE_OF_EXPORTS: f64 = 0.05;

pub struct Server {
    pub address: SocketAddr,
    /// Dropping a port tells its worker to finish.
    workers: Vec<(Worker<Result>, Port<(), ()>)>,
}

impl Server {
    pub fn start(
        address: SocketAddr,
        upstream: SocketAddr,
        bulk: Priority,
        loops: usize,
    ) -> Result<Server> {
        let (mut server, shared) = (Server { address, workers: Vec::new() }, Shared::new(upstream));
        for core in 0..loops {
            let (listener, shared) = (listen(server.address)?, shared.clone());
            server.address = listener.local_addr()?;
            let worker = Worker::builder(&format!("gateway {core}")).configure(|builder| {
                builder
                    .drive_tokio(ORDERS)
                    .min_share(Priority::Background, SHARE_OF_EXPORTS)
                    .panic_policy(PanicPolicy::Isolate)
            });
            server.workers.push(worker.spawn(move |port| serve(listener, shared, bulk, port))?);
        }
        Ok(server)
    }

    pub async fn stop(self) -> Result {
        let ends: Vec<_> = self.workers.into_iter().map(|(worker, _port)| worker.join()).collect();
        for end in ends {
            end.await??;
        }
        Ok(())
    }
}

/// Only Linux spreads connections over several listeners.
pub fn most_loops() -> io::Result<usize> {
    if cfg!(target_os = "linux") { Ok(thread::available_parallelism()?.get()) } else { Ok(1) }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    #[cfg(unix)]
    return TcpListener::bind_reuse_port(address);
    #[cfg(not(unix))]
    TcpListener::bind(address)
}

async fn serve(
    listener: TcpListener,
    shared: Arc<Shared>,
    bulk: Priority,
    mut port: Port<(), ()>,
) -> Result {
    shared.add_meter(performance::meter());
    let listener = tokio::net::TcpListener::from_std(listener.into_std())?;
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let told_to_stop = async move { _ = port.next().await };
    Ok(axum::serve(listener, routes::router(shared, bulk)?)
        .with_graceful_shutdown(told_to_stop)
        .await?)
}
