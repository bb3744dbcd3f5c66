//! The layer, its service and that service's future.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use frameloop::Priority;
use frameloop::scheduler::{WithPriority, with_priority};
use http::Response;
use http_body::Body;
use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use crate::body::PriorityBody;

/// Wraps a service in a [`PriorityService`].
#[derive(Clone, Copy, Debug)]
pub struct PriorityLayer(Priority);

impl PriorityLayer {
    /// A layer for `priority`.
    pub fn new(priority: Priority) -> PriorityLayer {
        PriorityLayer(priority)
    }
}

impl<S> Layer<S> for PriorityLayer {
    type Service = PriorityService<S>;

    fn layer(&self, inner: S) -> PriorityService<S> {
        PriorityService { inner, priority: self.0 }
    }
}

/// A service whose futures and response bodies are polled [at a priority](with_priority).
#[derive(Clone, Debug)]
pub struct PriorityService<S> {
    inner: S,
    priority: Priority,
}

impl<S, Request, B> Service<Request> for PriorityService<S>
where
    S: Service<Request, Response = Response<B>>,
    B: Body,
{
    type Response = Response<PriorityBody<B>>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let inner = with_priority(self.priority, self.inner.call(request));
        ResponseFuture { inner, priority: self.priority }
    }
}

pin_project! {
    /// The future of a [`PriorityService`].
    ///
    /// # Panics
    ///
    /// If it is polled outside a loop.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct ResponseFuture<F> {
        #[pin]
        inner: WithPriority<F>,
        priority: Priority,
    }
}

impl<F: Future<Output = Result<Response<B>, E>>, B: Body, E> Future for ResponseFuture<F> {
    type Output = Result<Response<PriorityBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let response = ready!(this.inner.poll(cx))?;
        Poll::Ready(Ok(response.map(|body| PriorityBody::new(*this.priority, body))))
    }
}
