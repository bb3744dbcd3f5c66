//! Running tokio a round at a time: a few of its tasks, and then one poll of its sockets and timers.
//!
//! tokio's stable API does not say whether it has tasks to run. So a counter task takes the slots
//! of a round that no other task takes, and counts them.

use std::future::poll_fn;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

#[derive(Default)]
struct Shared {
    /// How many more times the counter task runs.
    runs_left: AtomicU32,
    /// How many empty tasks the counter task spawns if it takes every slot of a round.
    padding: AtomicU32,
    /// The waker that ends a round which may block.
    sleeper: Mutex<Option<Waker>>,
}

pub struct Rounds {
    runtime: Runtime,
    slots: u32,
    shared: Arc<Shared>,
    /// The runtime owns `shared` through its hooks and a waker owns the runtime, so keeping this
    /// waker in `shared` would make a cycle.
    counter: Arc<OnceLock<Waker>>,
}

impl Rounds {
    /// A round has an even number of `slots`. `before_blocking` is called in a
    /// [`block`](Self::block) that has run no task, and says whether the thread may sleep.
    pub fn new(
        mut builder: Builder,
        slots: u32,
        before_blocking: fn() -> bool,
    ) -> io::Result<Rounds> {
        let shared = Arc::new(Shared::default());
        let (parking, unparked, counting) = (shared.clone(), shared.clone(), shared.clone());
        let runtime = builder
            .enable_all()
            .event_interval(slots)
            // Tasks that are woken from outside a round wait in the global queue, and get every
            // other slot. With every slot, they could starve the tasks that sockets wake.
            .global_queue_interval(2)
            .on_thread_park(move || {
                if !before_blocking() {
                    parking.end_sleep();
                }
            })
            .on_thread_unpark(move || unparked.end_sleep())
            .build()?;
        let counter = Arc::<OnceLock<Waker>>::default();
        let own_waker = counter.clone();
        runtime.spawn(poll_fn(move |cx| {
            own_waker.get_or_init(|| cx.waker().clone());
            counting.count(cx)
        }));
        let rounds = Rounds { runtime, slots, shared, counter };
        rounds.step();
        Ok(rounds)
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Runs one round that does not block, and returns how many tasks ran. The poll at its end may
    /// have woken more.
    pub fn step(&self) -> u32 {
        self.round(self.slots + 1, |cx| cx.waker().wake_by_ref());
        self.shared.runs_left.load(Relaxed).saturating_sub(1)
    }

    /// Runs one round that blocks in its poll if it has no task to run. `watch` must arrange for a
    /// poll that does not block to wake its waker, or the rounds go on until tokio is out of tasks.
    pub fn block(&self, watch: impl FnOnce(&mut Context<'_>)) {
        self.block_after(self.slots - 1, watch);
    }

    /// Like [`block`](Self::block), but lets a paused clock jump. tokio allows that only if no task
    /// has been woken since its last poll, so an earlier round queues the tasks that take the slots.
    pub fn jump(&self, watch: impl FnOnce(&mut Context<'_>)) {
        self.shared.padding.store(self.slots - 2, Relaxed);
        let ran = self.step();
        self.shared.padding.store(0, Relaxed);
        if ran == 0 {
            self.block_after(1, watch);
        }
    }

    fn block_after(&self, counter_runs: u32, watch: impl FnOnce(&mut Context<'_>)) {
        self.round(counter_runs, |cx| {
            self.shared.sleeper.lock().replace(cx.waker().clone());
            watch(cx);
        });
    }

    fn round(&self, counter_runs: u32, begin: impl FnOnce(&mut Context<'_>)) {
        self.shared.runs_left.store(counter_runs, Relaxed);
        let mut begin = Some(begin);
        self.runtime.block_on(poll_fn(|cx| {
            let Some(begin) = begin.take() else { return Poll::Ready(()) };
            if let Some(counter) = self.counter.get() {
                counter.wake_by_ref();
            }
            begin(cx);
            Poll::Pending
        }));
    }

    /// Drops tokio's tasks, and does not wait for its blocking jobs.
    pub fn shut_down(self) {
        self.runtime.shutdown_background();
    }
}

/// Spawns `tasks` empty tasks, each of which takes a slot.
pub fn pad(tasks: u32) {
    for _ in 0..tasks {
        tokio::spawn(async {});
    }
}

impl Shared {
    fn count(&self, cx: &Context<'_>) -> Poll<()> {
        let runs_left = self.runs_left.load(Relaxed).saturating_sub(1);
        self.runs_left.store(runs_left, Relaxed);
        if runs_left > 0 {
            cx.waker().wake_by_ref();
        }
        if runs_left == 1 {
            pad(self.padding.load(Relaxed));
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
