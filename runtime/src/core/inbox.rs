//! Posts from other threads: a lane for each priority, and a bounded intake.
//!
//! Only so many posts of one priority are in the task queues at once. The rest wait in their lane,
//! where they have no age yet, so a flood cannot build a backlog in front of timers and local work.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::error::Error;
use std::fmt;
use std::num::NonZeroUsize;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::thread;

use crossbeam_channel::{Receiver, Sender, TrySendError};

use super::body::Runnable;
use super::remote::Remote;
use super::{Core, Location, context};
use crate::ground::doorbell::Reason;
use crate::ground::instant::Instant;
use crate::ground::priority::Priority;

const ADMITTED_PER_LANE: usize = 64;

/// Work or a message that was refused, handed back.
#[non_exhaustive]
pub enum PostError<T> {
    /// The receiver is gone: the loop was dropped, or the queue, port or worker was closed.
    Closed(T),
    /// The receiver is bounded and has no room.
    Full(T),
}

impl<T> PostError<T> {
    /// What was refused.
    pub fn into_inner(self) -> T {
        match self {
            PostError::Closed(work) | PostError::Full(work) => work,
        }
    }

    pub(crate) fn map<U>(self, f: impl FnOnce(T) -> U) -> PostError<U> {
        match self {
            PostError::Closed(work) => PostError::Closed(f(work)),
            PostError::Full(work) => PostError::Full(f(work)),
        }
    }
}

impl<T> fmt::Debug for PostError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            PostError::Closed(_) => "Closed(..)",
            PostError::Full(_) => "Full(..)",
        })
    }
}

impl<T> fmt::Display for PostError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            PostError::Closed(_) => "cannot post: the receiver has been closed or dropped",
            PostError::Full(_) => "cannot post: the receiver is full",
        })
    }
}

impl<T> Error for PostError<T> {}

/// What a post does when a bounded lane is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenFull {
    Refuse,
    Block,
}

/// It is boxed by the sender, and becomes the task's body as it is.
struct Posted<T> {
    work: Option<T>,
    run: fn(T, &Core),
    priority: Priority,
    /// `NEVER` unless diagnostics want to know.
    sent_at: Instant,
}

impl<T> Unpin for Posted<T> {}

impl<T> Runnable for Posted<T> {
    fn poll(mut self: Pin<&mut Self>, core: &Core, _: &mut Context<'_>) -> Poll<()> {
        core.inbox.vacate(self.priority);
        if let Some(work) = self.work.take() {
            (self.run)(work, core);
        }
        Poll::Ready(())
    }
}

trait Post: Runnable + Any + Send {
    fn sent_at(&self) -> Instant;
}

impl<T: Send + 'static> Post for Posted<T> {
    fn sent_at(&self) -> Instant {
        self.sent_at
    }
}

type Parcel = (Box<dyn Post>, Location);

/// One end of a lane. A bounded lane counts its posts in a second channel of mere tokens, because
/// only crossbeam's unbounded kind drops what is left on the receiver's thread.
struct Lane<Parcels, Tokens> {
    parcels: Parcels,
    tokens: Option<Tokens>,
}

pub struct Outbox(Vec<Lane<Sender<Parcel>, Sender<()>>>);

pub struct Inbox {
    /// Empty once the loop is gone.
    lanes: RefCell<Vec<Lane<Receiver<Parcel>, Receiver<()>>>>,
    admitted: [Cell<usize>; Priority::COUNT],
}

pub fn open(capacity: Option<NonZeroUsize>) -> (Inbox, Outbox) {
    let lane = |_| {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let (take, give) = capacity.map(|count| crossbeam_channel::bounded(count.get())).unzip();
        (Lane { parcels: receiver, tokens: give }, Lane { parcels: sender, tokens: take })
    };
    let (receivers, senders) = Priority::ALL.into_iter().map(lane).unzip();
    (Inbox { lanes: RefCell::new(receivers), admitted: Default::default() }, Outbox(senders))
}

impl Remote {
    /// Queues a task that calls `run` with `work`.
    pub fn post<T: Send + 'static>(
        &self,
        priority: Priority,
        when_full: WhenFull,
        location: Location,
        work: T,
        run: fn(T, &Core),
    ) -> Result<(), PostError<T>> {
        let lane = &self.outbox.0[priority.rank()];
        context::try_with(|core| {
            let own_loop = core.filter(|core| core.id == self.id);
            if let Some(core) = own_loop
                && lane.parcels.is_empty()
            {
                // With nothing to overtake, it takes its place among the local posts.
                core.post(priority, location, move |core| run(work, core));
                return Ok(());
            }
            let taken = match &lane.tokens {
                None => Ok(()),
                Some(tokens) => match tokens.try_send(()) {
                    // The loop's own thread would be waiting for itself.
                    Err(TrySendError::Full(()))
                        if when_full == WhenFull::Block
                            && thread::current().id() != self.thread =>
                    {
                        tokens.send(()).map_err(TrySendError::from)
                    }
                    taken => taken,
                },
            };
            match taken {
                Ok(()) => {}
                Err(TrySendError::Full(())) => return Err(PostError::Full(work)),
                Err(TrySendError::Disconnected(())) => return Err(PostError::Closed(work)),
            }
            let is_timed = self.times_posts.load(Ordering::Relaxed);
            let sent_at = if is_timed { Instant::real_now() } else { Instant::NEVER };
            let posted = Box::new(Posted { work: Some(work), run, priority, sent_at });
            let sent = lane.parcels.send((posted, location));
            sent.map_err(|refused| PostError::Closed(unwrap_parcel(refused.0)))?;
            self.ring(Reason::Post(priority));
            Ok(())
        })
    }
}

fn unwrap_parcel<T: 'static>((post, _): Parcel) -> T {
    let posted = (post as Box<dyn Any>).downcast::<Posted<T>>();
    posted.ok().and_then(|posted| posted.work).expect("a refused parcel is the one that was sent")
}

impl Inbox {
    #[inline]
    fn vacate(&self, priority: Priority) {
        let admitted = &self.admitted[priority.rank()];
        admitted.set(admitted.get() - 1);
        if let Some(tokens) = &self.lanes.borrow()[priority.rank()].tokens {
            let _ = tokens.try_recv();
        }
    }
}

impl Core {
    /// Takes in all that other threads have sent. Chores may call hooks and drop listeners, so this
    /// is only for between tasks.
    #[inline(never)]
    pub fn take_in_inbox(&self) {
        self.admit_tasks();
        if self.remote.doorbell.is_ringing_for(Reason::Chore) {
            self.remote.take_chores().into_iter().for_each(|chore| chore(self));
        }
    }

    /// Queues the tasks that other threads have woken or posted.
    pub(super) fn admit_tasks(&self) {
        let doorbell = &self.remote.doorbell;
        if doorbell.is_ringing_for(Reason::Wake) {
            self.remote.take_woken().into_iter().for_each(|task| self.wake(task));
        }
        for priority in Priority::ALL {
            // Admitting by the batch keeps the two threads off each other's cache lines.
            if doorbell.is_ringing_for(Reason::Post(priority))
                && self.inbox.admitted[priority.rank()].get() <= ADMITTED_PER_LANE / 2
            {
                self.admit(priority);
            }
        }
    }

    fn admit(&self, priority: Priority) {
        let admitted = &self.inbox.admitted[priority.rank()];
        let lanes = self.inbox.lanes.borrow();
        let Some(Lane { parcels, .. }) = lanes.get(priority.rank()) else { return };
        while admitted.get() < ADMITTED_PER_LANE {
            let Ok((post, location)) = parcels.try_recv() else {
                self.remote.doorbell.answer(Reason::Post(priority));
                if !parcels.is_empty() {
                    self.remote.ring(Reason::Post(priority));
                }
                return;
            };
            admitted.set(admitted.get() + 1);
            let sent_at = if self.probe.is_watching() { post.sent_at() } else { Instant::NEVER };
            let body = Box::into_pin(post as Box<dyn Runnable>);
            self.backdating(sent_at, || self.submit_callback(body, priority, location));
        }
    }

    /// Refuses further posts, and drops those that wait.
    pub(super) fn close_inbox(&self) {
        for Lane { parcels, tokens } in self.inbox.lanes.take() {
            drop(tokens);
            // Counted first, so that a thread that goes on posting cannot keep us here.
            for (post, location) in parcels.try_iter().take(parcels.len()) {
                self.isolate(location, || drop(post));
            }
            self.isolate(std::panic::Location::caller(), || drop(parcels));
        }
    }
}
