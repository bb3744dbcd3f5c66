//! One connection, on hyper's server.

use std::convert::Infallible;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Response;
use frameloop::scheduler::{WithPriority, with_priority};
use frameloop::{Priority, supervision};
use futures_core::Stream;
use futures_lite::future;
use http::{Method, Request, Version};
use http_body::{Body as _, Frame};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use super::activity::{Activity, Side, Wait, Watched};
use super::app::HttpService;
use super::loops::Occupancy;
use super::own_wakes::only_when_woken;
use super::transport::Transport;
use crate::PriorityLayer;

pub trait Io: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<I: AsyncRead + AsyncWrite + Unpin + Send + 'static> Io for I {}

#[derive(Clone, Copy)]
pub struct Settings {
    pub priority: Priority,
    pub client_timeout: Duration,
    /// The call of `serve`, by which diagnostics know the connections.
    pub location: &'static Location<'static>,
}

/// HTTP/2 has a task for each request, and one for each tunnel.
#[derive(Clone)]
struct Executor(Settings, Arc<Activity>);

impl<F: Future<Output = ()> + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        let Executor(Settings { priority, location, .. }, activity) = self;
        match activity.take_tunnel() {
            None => supervision::spawn_attributed(*priority, location, future),
            Some(tunnel) => supervision::spawn_attributed(*priority, location, async {
                future.await;
                drop(tunnel);
            }),
        }
    }
}

pub struct Connection<I, S> {
    pub io: I,
    pub service: S,
    pub shutdown: watch::Receiver<()>,
}

impl<I: Io, S: HttpService> Connection<I, S> {
    pub fn spawn(self, settings: Settings, occupancy: Occupancy) {
        let Settings { priority, location, .. } = settings;
        supervision::spawn_attributed(priority, location, self.run(settings, occupancy));
    }

    async fn run(self, settings: Settings, occupancy: Occupancy) {
        let Connection { io, service, mut shutdown } = self;
        let activity = Arc::<Activity>::default();
        let io = TokioIo::new(Transport::new(io, activity.clone(), occupancy));
        let service = service_fn(|request| respond(service.clone(), request, activity.clone()));
        let mut builder = Builder::new(Executor(settings, activity.clone()));
        // WebSockets over HTTP/2 need this.
        builder.http2().enable_connect_protocol();
        let mut connection = pin!(builder.serve_connection_with_upgrades(io, service));
        let mut stalled = pin!(activity.stalled(settings.client_timeout));
        loop {
            let has_stalled = async {
                stalled.as_mut().await;
                None
            };
            let interrupted = future::or(has_stalled, async { shutdown.changed().await.ok() });
            let mut interrupted = pin!(only_when_woken(interrupted));
            let next = poll_fn(|cx| match connection.as_mut().poll(cx) {
                // An error is the client's doing, and hyper has answered it if it could.
                Poll::Ready(_) => Poll::Ready(None),
                Poll::Pending => interrupted.as_mut().poll(cx),
            });
            match next.await {
                Some(()) => connection.as_mut().graceful_shutdown(),
                None => return,
            }
        }
    }
}

async fn respond<S: HttpService>(
    mut service: S,
    request: Request<Incoming>,
    activity: Arc<Activity>,
) -> Result<Response<Watched<Body>>, Infallible> {
    let version = request.version();
    let asks_for_tunnel = version == Version::HTTP_2 && request.method() == Method::CONNECT;
    let exchange = (!request.body().is_end_stream()).then(Arc::default);
    let request = request.map(|body| {
        let Some(exchange) = &exchange else { return Body::empty() };
        let body = Watched::new(body, activity.clone(), Side::Request(Arc::downgrade(exchange)));
        Body::new(if version < Version::HTTP_2 { body.unread() } else { body })
    });
    activity.during(Wait::Handler, |cx| service.poll_ready(cx)).await?;
    let mut handler = pin!(service.call(request));
    let mut response = activity.during(Wait::Handler, |cx| handler.as_mut().poll(cx)).await?;
    if asks_for_tunnel && response.status().is_success() {
        activity.expect_tunnel();
    }
    // A body whose length is known has been made already, or is passed on unchanged.
    if response.body().size_hint().exact().is_none()
        && let Some(&PriorityLayer { priority, location }) = response.extensions().get()
    {
        let frames = |body| with_priority(priority, Frames(body)).attributed_to(location);
        response = response.map(|body| Body::new(Prioritised(Box::pin(frames(body)))));
    }
    Ok(response.map(|body| Watched::new(body, activity, Side::Response { _exchange: exchange })))
}

struct Frames(Body);

impl Stream for Frames {
    type Item = Result<Frame<Bytes>, axum::Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }
}

/// A route's body with all the layers outside its `PriorityLayer`, polled at that layer's priority.
struct Prioritised(Pin<Box<WithPriority<Frames>>>);

impl http_body::Body for Prioritised {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        self.0.as_mut().poll_next(cx)
    }
}
