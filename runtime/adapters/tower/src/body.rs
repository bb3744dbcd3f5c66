//! A body that is polled at a priority.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use http::Response;
use http_body::{Body, Frame, SizeHint};

use crate::exchange::{Prioritised, Rest, Step};

/// The body `B` that the handler `F` returned. Its frames are made at the handler's priority,
/// whichever task polls it.
///
/// # Panics
///
/// If it is polled outside a loop.
pub struct PriorityBody<F, B> {
    pub(crate) exchange: Option<Prioritised<F, B>>,
    pub(crate) rest: Rest,
}

/// An empty body, for layers that answer some requests themselves.
impl<F, B> Default for PriorityBody<F, B> {
    fn default() -> Self {
        PriorityBody {
            exchange: None,
            rest: Rest { is_empty: true, size: SizeHint::with_exact(0) },
        }
    }
}

impl<F: Future<Output = Result<Response<B>, E>>, B: Body, E> Body for PriorityBody<F, B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let Some(exchange) = &mut self.exchange else { return Poll::Ready(None) };
        let Some(Step::Frame(frame, rest)) = ready!(exchange.as_mut().poll_next(cx)) else {
            return Poll::Ready(None);
        };
        self.rest = rest;
        Poll::Ready(Some(frame))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty
    }

    fn size_hint(&self) -> SizeHint {
        self.rest.size
    }
}

impl<F, B> fmt::Debug for PriorityBody<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PriorityBody").field("size", &self.rest.size).finish_non_exhaustive()
    }
}
