//! Telling a client that has stalled from one that waits for the server.
//!
//! Requests only leave marks here, and one timer for the connection looks at them now and then. A
//! timer for each wait would cost every request several.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use frameloop::time;
use http_body::{Body, Frame, SizeHint};
use parking_lot::Mutex;

const CHECKS_PER_TIMEOUT: u32 = 4;

/// What a request is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Handler,
    /// The handler has yet to ask for the body of an HTTP/1 request.
    FirstRead,
    ResponseBody,
    /// An HTTP/2 request has become a tunnel, which has no limit.
    Tunnel,
}

#[derive(Default)]
pub struct Activity {
    /// How many waits of each kind are under way.
    waits: [AtomicUsize; 4],
    /// Whoever has found a request's body pending since the last check. Each check wakes them, since
    /// only another poll shows that they still wait.
    readers: Mutex<Vec<Weak<Waker>>>,
    has_progressed: AtomicBool,
    /// Whether the next task that hyper starts runs a tunnel.
    opens_tunnel: AtomicBool,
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

    /// hyper starts a tunnel's task as soon as it has the response, before it does anything else.
    pub fn expect_tunnel(&self) {
        self.opens_tunnel.store(true, Relaxed);
    }

    /// The wait of the task that hyper is starting, if that runs a tunnel.
    pub fn take_tunnel(self: &Arc<Self>) -> Option<Waiting> {
        self.opens_tunnel.swap(false, Relaxed).then(|| self.begin(Wait::Tunnel))
    }

    /// Counts a reader until the next check, or until the result is dropped.
    fn add_reader(&self, waker: &Waker) -> Arc<Waker> {
        let (reader, mut readers) = (Arc::new(waker.clone()), self.readers.lock());
        readers.retain(|reader| reader.strong_count() > 0);
        readers.push(Arc::downgrade(&reader));
        reader
    }

    /// Ends once the server has had nothing to do but wait for the client, for all of `timeout`.
    pub async fn stalled(&self, timeout: Duration) {
        let mut quiet_checks = 0;
        while quiet_checks < CHECKS_PER_TIMEOUT {
            time::sleep(timeout / CHECKS_PER_TIMEOUT).await;
            let readers =
                Vec::from_iter(self.readers.lock().drain(..).filter_map(|it| it.upgrade()));
            // A handler or a response that reads the request waits only for the client.
            let is_working = self.count(Wait::Tunnel) > 0
                || self.count(Wait::Handler) + self.count(Wait::ResponseBody) > readers.len();
            for reader in readers {
                reader.wake_by_ref();
            }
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
pub struct Waiting(Arc<Activity>, Wait);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.note_progress();
        self.0.waits[self.1 as usize].fetch_sub(1, Relaxed);
    }
}

/// Lives until a request that has a body has been answered in full.
pub type Exchange = Arc<()>;

pub enum Side {
    Request(Weak<()>),
    Response { _exchange: Option<Exchange> },
}

/// A body that reports when it is waited for.
pub struct Watched<B> {
    body: B,
    activity: Arc<Activity>,
    side: Side,
    waiting: Option<Waiting>,
    reader: Option<Arc<Waker>>,
}

impl<B> Watched<B> {
    pub fn new(body: B, activity: Arc<Activity>, side: Side) -> Self {
        Watched { body, activity, side, waiting: None, reader: None }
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
        match &this.side {
            _ if polled.is_ready() => {
                (this.waiting, this.reader) = (None, None);
                this.activity.note_progress();
            }
            Side::Request(exchange) => {
                // A reader that outlasts its exchange must not cancel out another request's wait.
                let is_counted = exchange.strong_count() > 0;
                this.reader = is_counted.then(|| this.activity.add_reader(cx.waker()));
                this.waiting = None;
            }
            Side::Response { .. } => {
                this.waiting.get_or_insert_with(|| this.activity.begin(Wait::ResponseBody));
            }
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
