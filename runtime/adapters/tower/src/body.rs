//! A body that is polled at a priority.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use frameloop::Priority;
use frameloop::scheduler::{WithPriority, with_priority};
use futures_core::Stream;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

pin_project! {
    /// A body whose frames are made [at a priority](with_priority), whichever task polls it.
    ///
    /// # Panics
    ///
    /// If it is polled outside a loop.
    pub struct PriorityBody<B> {
        #[pin]
        frames: WithPriority<Frames<B>>,
        rest: Rest,
    }
}

/// What a body says of the frames that are still to come.
struct Rest {
    is_empty: bool,
    size: SizeHint,
}

impl Rest {
    fn of(body: &impl Body) -> Rest {
        Rest { is_empty: body.is_end_stream(), size: body.size_hint() }
    }
}

impl<B: Body> PriorityBody<B> {
    #[track_caller]
    pub(crate) fn new(priority: Priority, body: B) -> PriorityBody<B> {
        PriorityBody { rest: Rest::of(&body), frames: with_priority(priority, Frames { body }) }
    }
}

impl<B: Body> Body for PriorityBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        let Some((frame, rest)) = ready!(this.frames.poll_next(cx)) else {
            return Poll::Ready(None);
        };
        *this.rest = rest;
        Poll::Ready(Some(frame))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty
    }

    fn size_hint(&self) -> SizeHint {
        self.rest.size
    }
}

impl<B> fmt::Debug for PriorityBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PriorityBody").field("frames", &self.frames).finish_non_exhaustive()
    }
}

pin_project! {
    struct Frames<B> {
        #[pin]
        body: B,
    }
}

impl<B: Body> Stream for Frames<B> {
    type Item = (Result<Frame<B::Data>, B::Error>, Rest);

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut body = self.project().body;
        let frame = ready!(body.as_mut().poll_frame(cx));
        Poll::Ready(frame.map(|frame| (frame, Rest::of(&*body))))
    }
}
