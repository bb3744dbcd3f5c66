//! The part of a loop that other threads can reach.

use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, ThreadId};

use slab::Slab;

use super::inbox::{Command, Outbox};
use super::mailbox::{Join, Mailbox};
use super::notifier::{Notified, Notifier, Reason};
use crate::reactor::{BATCH, Unpark};
use crate::sys::HAS_THREADS;
use crate::task::cell::CellRef;
use crate::task::{LoopId, WakerId};
use crate::util::Location;
use crate::util::clock::Clock;
use crate::util::instant::Instant;
use crate::util::sync::Mutex;
use crate::util::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

pub struct Remote {
    id: LoopId,
    thread: Option<ThreadId>,
    notifier: Notifier,
    outbox: Outbox,
    /// Whether posts should note when they were sent.
    times_posts: AtomicBool,
    /// These copy the state of the loop's clock, which tokio can pause and resume.
    is_virtual: AtomicBool,
    clock_lead: AtomicU64,
    senders: SenderToken,
    holds: AtomicUsize,
    /// Where each hold was taken.
    holders: Mutex<Slab<Location>>,
    /// Both are `None` once the loop is gone, so that a handle keeps no descriptor open.
    mailbox: Mutex<Option<Mailbox>>,
    unparker: Mutex<Option<Arc<dyn Unpark>>>,
}

/// Kept by whatever may yet give the loop work from another thread, so that its wait is no deadlock.
#[derive(Clone)]
pub struct SenderToken(Arc<()>);

impl Remote {
    pub(super) fn new(id: LoopId, outbox: Outbox, unparker: Box<dyn Unpark>) -> Remote {
        Remote {
            id,
            thread: this_thread(),
            notifier: Notifier::asleep(),
            outbox,
            times_posts: AtomicBool::new(false),
            is_virtual: AtomicBool::new(false),
            clock_lead: AtomicU64::new(0),
            senders: SenderToken(Arc::new(())),
            holds: AtomicUsize::new(0),
            holders: Mutex::new(Slab::new()),
            mailbox: Mutex::new(Some(Mailbox::default())),
            unparker: Mutex::new(Some(unparker.into())),
        }
    }

    #[inline]
    pub fn id(&self) -> LoopId {
        self.id
    }

    pub fn sender_token(&self) -> SenderToken {
        self.senders.clone()
    }

    pub fn has_senders(&self) -> bool {
        Arc::strong_count(&self.senders.0) > 1
    }

    pub(super) fn is_on_this_thread(&self) -> bool {
        this_thread() == self.thread
    }

    #[inline]
    pub(super) fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    #[inline]
    pub fn notifier(&self) -> &Notifier {
        &self.notifier
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.notifier.has_mail()
    }

    #[inline]
    pub fn is_notified_of(&self, reason: Reason) -> bool {
        self.notifier.is_notified_of(reason)
    }

    #[inline]
    pub fn notify(&self, reason: Reason) {
        if self.notifier.notify(reason) == Notified::MustWake {
            self.unpark();
        }
    }

    /// Ends the loop's current wait, or its next.
    pub fn unpark(&self) {
        // The lock is released first, since the loop preempts a lowered thread that wakes it.
        let unparker = self.unparker.lock().clone();
        if let Some(unparker) = unparker {
            unparker.unpark();
        }
    }

    #[inline]
    pub fn times_posts(&self) -> bool {
        self.times_posts.load(Ordering::Relaxed)
    }

    pub fn set_times_posts(&self, times_posts: bool) {
        self.times_posts.store(times_posts, Ordering::Relaxed);
    }

    /// Tells other threads how the loop's clock runs. Call it whenever that changes.
    pub fn share_clock(&self, clock: &Clock) {
        if clock.as_virtual().is_none() {
            self.clock_lead.store(clock.lead(), Ordering::Relaxed);
        }
        self.is_virtual.store(clock.as_virtual().is_some(), Ordering::Release);
    }

    pub fn is_virtual(&self) -> bool {
        self.is_virtual.load(Ordering::Acquire)
    }

    /// The time on the loop's clock, unless that is virtual.
    pub fn now(&self) -> Instant {
        Instant::real_now().wrapping_plus_nanos(self.clock_lead.load(Ordering::Relaxed))
    }

    pub(super) fn wake(&self, task: WakerId) {
        self.deliver(Reason::Wake, |mailbox| mailbox.wakes.push(task));
    }

    /// Asks the loop to wake `waker` when the task finishes.
    pub fn join(&self, cell: CellRef, waker: Waker) {
        // What is displaced or refused is dropped only once the mailbox is unlocked.
        let (key, mut spare) = (cell.address(), Some((cell, waker)));
        self.deliver(Reason::Join, |mailbox| {
            spare = spare.take().and_then(|join| mailbox.joins.insert(key, join));
        });
    }

    /// Queues `command`. If the loop is gone, this drops it and returns false.
    pub(super) fn command(&self, command: Command) -> bool {
        let mut command = Some(command);
        self.deliver(Reason::Command, |mailbox| mailbox.commands.extend(command.take()));
        command.is_none()
    }

    fn deliver(&self, reason: Reason, add: impl FnOnce(&mut Mailbox)) {
        match &mut *self.mailbox.lock() {
            Some(mailbox) => add(mailbox),
            None => return,
        }
        self.notify(reason);
    }

    /// Passes the next batch of a burst of wakes to `each`, which must run no user code. `left` is
    /// what remains of the burst, or zero to start on whatever waits. Returns what then remains.
    pub(super) fn take_wakes(&self, left: usize, mut each: impl FnMut(WakerId)) -> usize {
        if left == 0 {
            self.notifier.acknowledge(Reason::Wake);
        }
        let Some(Mailbox { wakes, .. }) = &mut *self.mailbox.lock() else { return 0 };
        let burst = if left == 0 { wakes.len() } else { left };
        for woken in std::iter::from_fn(|| wakes.pop()).take(burst.min(BATCH)) {
            each(woken);
        }
        burst.saturating_sub(BATCH)
    }

    pub(super) fn take_joins(&self) -> impl Iterator<Item = Join> + use<> {
        self.notifier.acknowledge(Reason::Join);
        let joins = self.mailbox.lock().as_mut().map(|mailbox| std::mem::take(&mut mailbox.joins));
        joins.unwrap_or_default().into_values()
    }

    pub(super) fn take_commands(&self) -> Vec<Command> {
        self.notifier.acknowledge(Reason::Command);
        let mut mailbox = self.mailbox.lock();
        mailbox.as_mut().map(|mailbox| std::mem::take(&mut mailbox.commands)).unwrap_or_default()
    }

    /// Refuses further messages, and returns those that were left in the mailbox.
    pub(super) fn close(&self) -> Option<Mailbox> {
        self.unparker.lock().take();
        self.mailbox.lock().take()
    }

    /// Keeps the loop alive, and returns the key for `release`.
    #[track_caller]
    pub(super) fn hold(&self) -> usize {
        self.holds.fetch_add(1, Ordering::Relaxed);
        self.holders.lock().insert(std::panic::Location::caller())
    }

    pub fn holders(&self) -> Vec<Location> {
        self.holders.lock().iter().map(|(_, location)| *location).collect()
    }

    pub(super) fn release(&self, key: usize) {
        self.holders.lock().remove(key);
        if self.holds.fetch_sub(1, Ordering::Release) == 1 {
            self.notify(Reason::Wake);
        }
    }

    /// Whether another thread holds the loop open, or has sent it something.
    pub fn is_held(&self) -> bool {
        // The holds are read before the mail, so that a post made just before a guard is dropped is
        // seen.
        self.holds.load(Ordering::Acquire) > 0 || self.has_mail()
    }
}

fn this_thread() -> Option<ThreadId> {
    HAS_THREADS.then(|| thread::current().id())
}
