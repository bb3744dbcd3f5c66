//! Carrying a response from the task that makes it to the connection.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use axum::BoxError;
use axum::body::Bytes;
use frameloop::{JoinHandle, scheduler};
use futures_lite::future::poll_once;
use http::Response;
use http::response::Parts;
use http_body::{Body, Frame, SizeHint};
use tokio::sync::{mpsc, oneshot};

use crate::exchange::Rest;

/// How far a body is made ahead of its client.
const FRAMES_AHEAD: usize = 4;

/// A frame, or with `None` the end, and what the body then said of the rest.
type Piece = (Option<Result<Frame<Bytes>, BoxError>>, Rest);

pub struct Head {
    parts: Parts,
    rest: Rest,
    pieces: mpsc::Receiver<Piece>,
}

/// Sends the head of the handler's response, and then its body, for as long as anyone listens.
pub async fn send<B, E>(
    handler: impl Future<Output = Result<Response<B>, E>>,
    head: oneshot::Sender<Result<Head, E>>,
) where
    B: Body<Data = Bytes, Error: Into<BoxError>>,
{
    let (parts, body) = match handler.await {
        Ok(response) => response.into_parts(),
        Err(error) => return drop(head.send(Err(error))),
    };
    let (sender, pieces) = mpsc::channel(FRAMES_AHEAD);
    let mut body = pin!(body);
    let rest = Rest::of(&*body);
    let mut has_ended = rest.is_empty;
    // A body of known length is mostly made already. Sent with its head, it saves a wake and a write.
    if !has_ended
        && rest.size.exact().is_some()
        && let Some(piece) = poll_once(next_piece(body.as_mut())).await
    {
        has_ended = piece.1.is_empty;
        _ = sender.try_send(piece);
    }
    _ = head.send(Ok(Head { parts, rest, pieces }));
    while !has_ended {
        let Ok(room) = sender.reserve().await else { return };
        let piece = next_piece(body.as_mut()).await;
        has_ended = piece.1.is_empty;
        room.send(piece);
        scheduler::yield_if_needed().await;
    }
}

async fn next_piece(mut body: Pin<&mut impl Body<Data = Bytes, Error: Into<BoxError>>>) -> Piece {
    let frame = poll_fn(|cx| body.as_mut().poll_frame(cx).map_err(Into::into)).await;
    let Rest { is_empty, size } = Rest::of(&*body);
    let is_empty = is_empty || !matches!(frame, Some(Ok(_)));
    (frame, Rest { is_empty, size })
}

impl Head {
    /// The response, whose body keeps `task` going.
    pub fn into_response(self, task: JoinHandle<()>) -> axum::response::Response {
        let Head { parts, rest, pieces } = self;
        Response::from_parts(parts, axum::body::Body::new(Relayed { pieces, rest, _task: task }))
    }
}

struct Relayed {
    pieces: mpsc::Receiver<Piece>,
    rest: Rest,
    _task: JoinHandle<()>,
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self.rest.is_empty {
            return Poll::Ready(None);
        }
        let Some((frame, rest)) = ready!(self.pieces.poll_recv(cx)) else {
            // A body that merely ended here would pass for a whole one.
            self.rest.is_empty = true;
            return Poll::Ready(Some(Err("the response's task panicked or was stopped".into())));
        };
        self.rest = rest;
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty
    }

    fn size_hint(&self) -> SizeHint {
        self.rest.size
    }
}
