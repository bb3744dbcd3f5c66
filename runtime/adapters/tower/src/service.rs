//! The layer, its service and that service's future.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use frameloop::{Handle, Priority, supervision};
use futures_core::Stream;
use http::Response;
use http_body::Body;
use tower_layer::Layer;
use tower_service::Service;

use crate::body::PriorityBody;
use crate::exchange::{AtPriority, Exchange, Prioritised, Step};

/// Runs a route's handler, and then its response body, at a priority, within the connection's task.
///
/// Whatever a handler spawns, such as a WebSocket's task, does not inherit the priority.
#[derive(Clone, Copy, Debug)]
pub struct PriorityLayer {
    pub(crate) priority: Priority,
    pub(crate) location: &'static Location<'static>,
}

impl PriorityLayer {
    /// A layer for `priority`. Diagnostics know its requests by the line of this call.
    #[track_caller]
    pub fn new(priority: Priority) -> PriorityLayer {
        PriorityLayer { priority, location: Location::caller() }
    }
}

impl<S> Layer<S> for PriorityLayer {
    type Service = PriorityService<S>;

    fn layer(&self, inner: S) -> PriorityService<S> {
        PriorityService { inner, layer: *self }
    }
}

/// A service whose futures and response bodies are polled [at a priority](frameloop::scheduler::with_priority).
#[derive(Clone, Debug)]
pub struct PriorityService<S> {
    inner: S,
    layer: PriorityLayer,
}

impl<S, Request, B> Service<Request> for PriorityService<S>
where
    S: Service<Request, Response = Response<B>>,
    B: Body,
{
    type Response = Response<PriorityBody<S::Future, B>>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, B>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let exchange = Exchange::Handling { future: self.inner.call(request) };
        ResponseFuture(Some(Box::pin(AtPriority::new(self.layer, exchange))), self.layer)
    }
}

/// The future of a [`PriorityService`].
///
/// # Panics
///
/// If it is polled outside a loop.
#[must_use = "futures do nothing unless awaited"]
pub struct ResponseFuture<F, B>(Option<Prioritised<F, B>>, PriorityLayer);

impl<F: Future<Output = Result<Response<B>, E>>, B: Body, E> Future for ResponseFuture<F, B> {
    type Output = Result<Response<PriorityBody<F, B>>, E>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        assert_in_loop();
        let mut exchange = self.0.take().expect("a `ResponseFuture` was polled after its end");
        let Poll::Ready(Some(Step::Head(head))) = exchange.as_mut().poll_next(cx) else {
            self.0 = Some(exchange);
            return Poll::Pending;
        };
        Poll::Ready(head.map(|(mut head, rest)| {
            // `serve` reads this, to run the layers outside this one at the same priority.
            head.extensions.get_or_insert(self.1);
            Response::from_parts(head, PriorityBody { exchange: Some(exchange), rest })
        }))
    }
}

impl<F, B> fmt::Debug for ResponseFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResponseFuture").field(&self.1).finish()
    }
}

pub fn assert_in_loop() {
    assert!(
        Handle::try_current().is_some() || supervision::is_offloaded(),
        "frameloop-tower: `serve` or a `PriorityLayer` needs its server to run on a frameloop loop. Use \
         `#[frameloop::main(tokio)]` or `#[frameloop::test(tokio)]` in place of tokio's"
    );
}
