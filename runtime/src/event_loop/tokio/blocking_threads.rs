//! Counting the threads of tokio's blocking pool.
//!
//! tokio's own wait for them is part of dropping its runtime. The loop must drop tokio's tasks
//! first, and wait only once it has dropped everything else that could be feeding a job.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::runtime::Builder;

/// A thread that has not started after this long is taken to have been refused by the system.
const START_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct BlockingThreads {
    requested: AtomicUsize,
    started: AtomicUsize,
    stopped: AtomicUsize,
}

impl BlockingThreads {
    pub fn count(builder: &mut Builder) -> Arc<BlockingThreads> {
        let threads = Arc::<BlockingThreads>::default();
        let (naming, starting, stopping) = (threads.clone(), threads.clone(), threads.clone());
        builder
            // This is the only hook that tokio calls before `spawn_blocking` returns.
            .thread_name_fn(move || {
                naming.requested.fetch_add(1, SeqCst);
                "tokio-rt-worker".to_owned()
            })
            .on_thread_start(move || _ = starting.started.fetch_add(1, SeqCst))
            .on_thread_stop(move || _ = stopping.stopped.fetch_add(1, SeqCst));
        threads
    }

    pub fn any(&self) -> bool {
        self.stopped.load(SeqCst) < self.requested.load(SeqCst)
    }

    /// Returns a check for whether every thread has ended. The runtime must have been shut down.
    pub fn have_ended(self: Arc<Self>) -> impl FnMut() -> bool {
        let since = Instant::now();
        move || {
            let awaited =
                if since.elapsed() < START_PATIENCE { &self.requested } else { &self.started };
            self.stopped.load(SeqCst) >= awaited.load(SeqCst)
        }
    }
}
