//! Running tokio a round at a time: a few of its tasks, and then one poll of its sockets and timers.
//!
//! tokio's stable API does not say whether it has tasks to run. So a task of ours fills the places
//! in a round that no other takes, and counts them.

use std::future::poll_fn;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use super::blocking_threads::BlockingThreads;

#[derive(Default)]
struct Shared {
    /// How many more times the filler runs.
    places: AtomicU32,
    /// Ends the round that may block.
    sleeper: Mutex<Option<Waker>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    RanTasks,
    /// The poll at its end may still have found some.
    Empty,
}

pub struct Rounds {
    runtime: Runtime,
    blocking_threads: Arc<BlockingThreads>,
    length: u32,
    shared: Arc<Shared>,
    /// Not in `shared`: the runtime owns that through its hooks, and a waker owns the runtime.
    filler: Arc<OnceLock<Waker>>,
}

impl Rounds {
    /// `length` is at least two. `before_blocking` is called in a [`block`](Self::block) that has
    /// run no task, and says whether it may.
    pub fn new(
        mut builder: Builder,
        length: u32,
        before_blocking: fn() -> bool,
    ) -> io::Result<Rounds> {
        let shared = Arc::new(Shared::default());
        let (parking, unparked, filling) = (shared.clone(), shared.clone(), shared.clone());
        let blocking_threads = BlockingThreads::count(&mut builder);
        let runtime = builder
            .enable_all()
            .event_interval(length)
            // Tasks that are woken from outside a round wait in the global queue.
            .global_queue_interval(2)
            .on_thread_park(move || {
                if !before_blocking() {
                    parking.end_sleep();
                }
            })
            .on_thread_unpark(move || unparked.end_sleep())
            .build()?;
        let filler = Arc::<OnceLock<Waker>>::default();
        let own_waker = filler.clone();
        runtime.spawn(poll_fn(move |cx| {
            own_waker.get_or_init(|| cx.waker().clone());
            filling.fill(cx)
        }));
        let rounds = Rounds { runtime, blocking_threads, length, shared, filler };
        rounds.step();
        Ok(rounds)
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// One round that does not block.
    pub fn step(&self) -> Round {
        self.round(self.length + 1, |cx| cx.waker().wake_by_ref());
        if self.shared.places.load(Relaxed) == 1 { Round::Empty } else { Round::RanTasks }
    }

    /// One round that blocks in its poll if it has no task to run. `watch` must have its waker
    /// woken by a poll that does not block, or the rounds go on until tokio is out of tasks.
    pub fn block(&self, watch: impl FnOnce(&mut Context<'_>)) {
        self.round(self.length - 1, |cx| {
            self.shared.sleeper.lock().replace(cx.waker().clone());
            watch(cx);
        });
    }

    fn round(&self, places: u32, begin: impl FnOnce(&mut Context<'_>)) {
        self.shared.places.store(places, Relaxed);
        let mut begin = Some(begin);
        self.runtime.block_on(poll_fn(|cx| {
            let Some(begin) = begin.take() else { return Poll::Ready(()) };
            if let Some(filler) = self.filler.get() {
                filler.wake_by_ref();
            }
            begin(cx);
            Poll::Pending
        }));
    }

    /// Drops tokio's tasks. Returns a check for whether its blocking jobs have all ended.
    pub fn shut_down(self) -> impl FnMut() -> bool {
        self.runtime.shutdown_background();
        self.blocking_threads.have_ended()
    }
}

impl Shared {
    fn fill(&self, cx: &Context<'_>) -> Poll<()> {
        let places = self.places.load(Relaxed).saturating_sub(1);
        self.places.store(places, Relaxed);
        if places > 0 {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn end_sleep(&self) {
        let sleeper = self.sleeper.lock().take();
        if let Some(sleeper) = sleeper {
            sleeper.wake();
        }
    }
}
