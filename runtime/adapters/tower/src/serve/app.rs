//! What can be served.

use std::convert::Infallible;
use std::future::poll_fn;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::MethodRouter;
use tower_service::Service;

/// What [`serve`](crate::serve) takes: a `Router`, a `MethodRouter`, or a service that makes a
/// service from each peer's address. `Kind` only tells these apart.
///
/// `into_make_service` and `into_make_service_with_connect_info` give the last kind, and so does
/// `tower::make::Shared`. Connection info of your own implements `Connected<SocketAddr>`, since only
/// axum can make its `IncomingStream`.
pub trait App<Address, Kind>: Send + 'static {
    /// The service for one connection.
    type Service: HttpService;

    /// Does once what would otherwise be done for each connection, and returns what does the rest.
    #[doc(hidden)]
    fn prepare(self) -> impl Connector<Address, Service = Self::Service>;
}

pub trait HttpService:
    Service<Request, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static
{
}

impl<S> HttpService for S where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static
{
}

pub trait Connector<Address> {
    type Service;

    fn connect(&mut self, peer: Address) -> impl Future<Output = Self::Service>;
}

impl<Address, M: Service<Address, Error = Infallible>> Connector<Address> for M {
    type Service = M::Response;

    async fn connect(&mut self, peer: Address) -> M::Response {
        let Ok(()) = poll_fn(|cx| self.poll_ready(cx)).await;
        let Ok(service) = self.call(peer).await;
        service
    }
}

#[derive(Debug)]
pub enum Routes {}

#[derive(Debug)]
pub enum Maker {}

impl<Address> App<Address, Routes> for Router {
    type Service = Router;

    fn prepare(self) -> impl Connector<Address, Service = Router> {
        self.into_make_service()
    }
}

impl<Address> App<Address, Routes> for MethodRouter {
    type Service = MethodRouter;

    fn prepare(self) -> impl Connector<Address, Service = MethodRouter> {
        self.into_make_service()
    }
}

impl<Address, M> App<Address, Maker> for M
where
    M: Service<Address, Response: HttpService, Error = Infallible> + Send + 'static,
{
    type Service = M::Response;

    fn prepare(self) -> impl Connector<Address, Service = M::Response> {
        self
    }
}
