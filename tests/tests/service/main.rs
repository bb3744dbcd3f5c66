//! `frameloop-tower`'s server, and the layer that offloads, shares out and sheds.

mod fairness;
mod nesting;
mod offloaded;
mod server;
mod shedding;
mod weights;

use std::net::SocketAddr;

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use axum::http::request::Parts;
use axum::response::Response;
use tokio::net::TcpListener;
use tower::ServiceExt;

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

async fn start(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    frameloop::spawn(frameloop_tower::serve(listener, app).into_future());
    address
}

async fn fetch(address: SocketAddr, path: &str) -> reqwest::Result<reqwest::Response> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    client.get(format!("http://{address}{path}")).send().await
}

async fn text(address: SocketAddr, path: &str) -> String {
    fetch(address, path).await.unwrap().text().await.unwrap()
}

/// The tenant is the query.
fn tenant(request: &Parts) -> Option<String> {
    request.uri.query().map(str::to_owned)
}

/// Calls `app` with no connection.
fn call(app: &Router, uri: &str) -> impl Future<Output = Response> + use<> {
    let response = app.clone().oneshot(Request::get(uri).body(Body::empty()).unwrap());
    async { response.await.unwrap() }
}
