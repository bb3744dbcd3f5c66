//! A handler and then its body, as one stream.
//!
//! One wrapper runs both, so that a lock which the handler moves into the body keeps its holder.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use frameloop::scheduler::{WithPriority, with_priority};
use frameloop::{JoinHandle, supervision};
use futures_core::Stream;
use http::Response;
use http::response::Parts;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use crate::PriorityLayer;

/// Boxed, since it moves from the future to the body.
pub type Prioritised<F, B> = Pin<Box<AtPriority<Exchange<F, B>>>>;

pin_project! {
    #[project = Place]
    pub enum AtPriority<S> {
        OnLoop { #[pin] stream: WithPriority<S> },
        /// An offloaded future has one priority, so the whole of it is moved.
        Offloaded { #[pin] stream: S, moving: Option<JoinHandle<()>> },
    }
}

impl<S> AtPriority<S> {
    pub fn new(PriorityLayer { priority, location }: PriorityLayer, stream: S) -> Self {
        if supervision::is_offloaded() {
            let moving = Some(supervision::set_offloaded_priority(priority));
            return AtPriority::Offloaded { stream, moving };
        }
        AtPriority::OnLoop { stream: with_priority(priority, stream).attributed_to(location) }
    }
}

impl<S: Stream> Stream for AtPriority<S> {
    type Item = S::Item;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        match self.project() {
            Place::OnLoop { stream } => stream.poll_next(cx),
            Place::Offloaded { stream, moving } => {
                let Some(handle) = moving else { return stream.poll_next(cx) };
                _ = ready!(Pin::new(handle).poll(cx));
                // This poll may have begun at the old priority.
                *moving = None;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}

pin_project! {
    #[project = Stage]
    pub enum Exchange<F, B> {
        Handling { #[pin] future: F },
        Streaming { #[pin] body: B },
    }
}

pub enum Step<B: Body, E> {
    Head(Result<(Parts, Rest), E>),
    Frame(Result<Frame<B::Data>, B::Error>, Rest),
}

/// What a body says of the frames that are still to come.
pub struct Rest {
    pub is_empty: bool,
    pub size: SizeHint,
}

impl Rest {
    pub fn of(body: &impl Body) -> Rest {
        Rest { is_empty: body.is_end_stream(), size: body.size_hint() }
    }
}

impl<F: Future<Output = Result<Response<B>, E>>, B: Body, E> Stream for Exchange<F, B> {
    type Item = Step<B, E>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Step<B, E>>> {
        Poll::Ready(match self.as_mut().project() {
            Stage::Handling { future } => {
                Some(Step::Head(ready!(future.poll(cx)).map(|response| {
                    let (head, body) = response.into_parts();
                    let rest = Rest::of(&body);
                    self.set(Exchange::Streaming { body });
                    (head, rest)
                })))
            }
            Stage::Streaming { mut body } => {
                let frame = ready!(body.as_mut().poll_frame(cx));
                frame.map(|frame| Step::Frame(frame, Rest::of(&*body)))
            }
        })
    }
}
