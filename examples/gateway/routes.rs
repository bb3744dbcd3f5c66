//! The service itself.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use frameloop::Priority;
use frameloop::performance::Meter;
use frameloop::sync::Semaphore;
use frameloop_examples::compute_for;
use frameloop_tower::PriorityLayer;
use futures_lite::{StreamExt, stream};
use tokio::sync::broadcast::{self, error::RecvError};

use crate::{Result, metrics};

const UPSTREAM_CALLS_AT_ONCE: usize = 4;
const CHUNKS_PER_EXPORT: u32 = 200;
const ROWS_PER_CHUNK: u32 = 10;
const TIME_PER_CHUNK: Duration = Duration::from_micros(200);

/// What all the loops share.
pub struct Shared {
    upstream: String,
    /// Not tokio's: this one serves orders first, and has an export that holds a permit hurry.
    pool: Semaphore,
    updates: broadcast::Sender<String>,
    meters: Mutex<Vec<Meter>>,
}

impl Shared {
    pub fn new(upstream: SocketAddr) -> Arc<Shared> {
        Arc::new(Shared {
            upstream: format!("http://{upstream}/price"),
            pool: Semaphore::new(UPSTREAM_CALLS_AT_ONCE),
            updates: broadcast::Sender::new(1024),
            meters: Mutex::default(),
        })
    }

    pub fn add_meter(&self, meter: Meter) {
        self.meters.lock().expect("nothing panics under this lock").push(meter);
    }
}

/// Each loop has a client of its own, so that its connections are tasks of that loop.
#[derive(Clone)]
struct Gateway {
    shared: Arc<Shared>,
    client: reqwest::Client,
}

impl Gateway {
    async fn price(&self) -> std::result::Result<String, StatusCode> {
        let _permit = self.shared.pool.acquire().await;
        let call = async { self.client.get(&self.shared.upstream).send().await?.text().await };
        call.await.map_err(|_| StatusCode::BAD_GATEWAY)
    }
}

pub fn router(shared: Arc<Shared>, bulk: Priority) -> Result<Router> {
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(5)).build()?;
    Ok(Router::new()
        .route("/orders", post(order))
        .route("/export", get(export).layer(PriorityLayer::new(bulk)))
        .route("/updates", get(updates))
        .route("/metrics", get(scrape))
        .with_state(Gateway { shared, client }))
}

async fn order(
    State(gateway): State<Gateway>,
    item: String,
) -> std::result::Result<String, StatusCode> {
    let receipt = format!("{item} at {}\n", gateway.price().await?);
    // It fails only if nobody listens.
    let _ = gateway.shared.updates.send(receipt.clone());
    Ok(receipt)
}

async fn export(State(gateway): State<Gateway>) -> std::result::Result<Body, StatusCode> {
    let price = gateway.price().await?;
    let chunk = move |number| {
        compute_for(TIME_PER_CHUNK);
        let rows =
            (0..ROWS_PER_CHUNK).map(|row| format!("{},{price}\n", number * ROWS_PER_CHUNK + row));
        Ok::<String, std::convert::Infallible>(rows.collect())
    };
    Ok(Body::from_stream(stream::iter(0..CHUNKS_PER_EXPORT).map(chunk)))
}

async fn updates(State(gateway): State<Gateway>, upgrade: WebSocketUpgrade) -> Response {
    let mut news = gateway.shared.updates.subscribe();
    upgrade.on_upgrade(async move |mut socket: WebSocket| {
        loop {
            let text = match news.recv().await {
                Ok(receipt) => receipt,
                Err(RecvError::Lagged(count)) => format!("{count} orders were skipped\n"),
                Err(RecvError::Closed) => return,
            };
            if socket.send(Message::text(text)).await.is_err() {
                return;
            }
        }
    })
}

async fn scrape(State(gateway): State<Gateway>) -> String {
    let meters = gateway.shared.meters.lock().expect("nothing panics under this lock");
    metrics::Prometheus(meters.iter().map(Meter::read).collect()).to_string()
}
