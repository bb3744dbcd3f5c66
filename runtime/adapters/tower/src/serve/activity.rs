//! Telling a client that has stalled from one that waits for the server.
//!
//! Requests only leave marks here, and one timer for the connection looks at them now and then. A
//! timer for each wait would cost every request several.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use frameloop::time;
use http_body::{Body, Frame, SizeHint};

const CHECKS_PER_TIMEOUT: u32 = 4;

/// What a request is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Handler,
    /// The handler has yet to ask for the body of an HTTP/1 request.
    FirstRead,
    RequestBody,
    ResponseBody,
}

#[derive(Default)]
pub struct Activity {
    /// How many waits of each kind are under way.
    waits: [AtomicUsize; 4],
    has_progressed: AtomicBool,
}

impl Activity {
    /// Calls `poll` until it is ready. The wait begins only if it is not ready at once.
    pub fn during<T>(
        self: &Arc<Self>,
        wait: Wait,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> impl Future<Output = T> {
        let mut waiting = None;
        poll_fn(move |cx| {
            let polled = poll(cx);
            if polled.is_pending() {
                waiting.get_or_insert_with(|| self.begin(wait));
            }
            polled
        })
    }

    fn begin(self: &Arc<Self>, wait: Wait) -> Waiting {
        self.waits[wait as usize].fetch_add(1, Relaxed);
        Waiting(self.clone(), wait)
    }

    /// Ends once the server has had nothing to do but wait for the client, for all of `timeout`.
    pub async fn stalled(&self, timeout: Duration) {
        let mut quiet_checks = 0;
        while quiet_checks < CHECKS_PER_TIMEOUT {
            time::sleep(timeout / CHECKS_PER_TIMEOUT).await;
            // A handler or a response that reads the request waits only for the client.
            let is_working = self.count(Wait::Handler) + self.count(Wait::ResponseBody)
                > self.count(Wait::RequestBody);
            let is_quiet = !self.has_progressed.swap(false, Relaxed) && !is_working;
            quiet_checks = if is_quiet { quiet_checks + 1 } else { 0 };
        }
    }

    /// Whether hyper reads nothing, because a handler that is kept waiting has not asked for its body.
    #[inline]
    pub fn has_unread_body(&self) -> bool {
        self.count(Wait::FirstRead) > 0 && self.count(Wait::Handler) > 0
    }

    #[inline]
    fn count(&self, wait: Wait) -> usize {
        self.waits[wait as usize].load(Relaxed)
    }

    #[inline]
    pub fn note_progress(&self) {
        self.has_progressed.store(true, Relaxed);
    }
}

/// A wait that is under way. Its end counts as progress.
struct Waiting(Arc<Activity>, Wait);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.note_progress();
        self.0.waits[self.1 as usize].fetch_sub(1, Relaxed);
    }
}

/// A body that reports when it is waited for.
pub struct Watched<B> {
    body: B,
    activity: Arc<Activity>,
    wait: Wait,
    waiting: Option<Waiting>,
}

impl<B> Watched<B> {
    pub fn new(body: B, activity: Arc<Activity>, wait: Wait) -> Self {
        Watched { body, activity, wait, waiting: None }
    }

    /// Reports [`Wait::FirstRead`] until the body is polled.
    pub fn unread(self) -> Self {
        Watched { waiting: Some(self.activity.begin(Wait::FirstRead)), ..self }
    }
}

impl<B: Body + Unpin> Body for Watched<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.get_mut();
        let polled = Pin::new(&mut this.body).poll_frame(cx);
        if polled.is_ready() {
            this.waiting = None;
        } else if this.waiting.as_ref().is_none_or(|waiting| waiting.1 != this.wait) {
            this.waiting = Some(this.activity.begin(this.wait));
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
