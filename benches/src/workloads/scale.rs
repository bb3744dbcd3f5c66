//! Workloads that show how costs grow with the number of tasks, timers and queues.

use std::cell::{Cell, LazyCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use frameloop::Priority;
use frameloop::scheduler::{TaskBuilder, TaskQueue};

use super::tasks::{join, switch};
use super::{nanoseconds, scatter, time_batches};
use crate::runtimes::{Frameloop, Runtime};

/// Nanoseconds a switch among `tasks` tasks, leaving out their spawning and their ending.
pub fn steady_switch(runtime: &impl Runtime, tasks: u64, yields: u64) -> f64 {
    runtime.block_on(async {
        let handles: Vec<_> = (0..tasks).map(|_| runtime.spawn(switch(yields + 2))).collect();
        // Tasks take turns, so all the others run once for each yield of this one.
        let timekeeper = runtime.spawn(async move {
            let start = Instant::now();
            switch(yields).await;
            start.elapsed()
        });
        let elapsed = timekeeper.await;
        join(handles).await;
        nanoseconds(elapsed) / (tasks * yields) as f64
    })
}

/// Nanoseconds a switch among 1,000 tasks, dealt out over `queues` queues of one priority.
pub fn switch_among_queues(runtime: &Frameloop, queues: usize) -> f64 {
    const TASKS: u64 = 1_000;
    const YIELDS: u64 = 500;
    runtime.block_on(async {
        let queue = |number| TaskQueue::new(&format!("queue {number}"), Priority::UserVisible);
        let queues: Vec<_> = (0..queues).map(queue).collect();
        let spawn = |queue| TaskBuilder::new().queue(queue).spawn(switch(YIELDS));
        time_batches(4, TASKS * YIELDS, async || {
            let handles: Vec<_> = queues.iter().cycle().take(TASKS as usize).map(spawn).collect();
            for handle in handles {
                handle.await.expect("the task finishes");
            }
        })
        .await
    })
}

/// Nanoseconds to fire a timer and finish its task, when `timers` with scattered deadlines are
/// all ripe. The thread is blocked while they ripen, so that no waiting is timed.
pub fn timer_expiry<R: Runtime>(runtime: &R, timers: u32) -> f64 {
    let time_to_arm = Duration::from_millis(10) + Duration::from_nanos(1_500) * timers;
    let window = time_to_arm..time_to_arm + Duration::from_millis(50);
    let fired = Rc::new(Cell::new(0));
    runtime.block_on(async {
        // Read when the first task runs, so that spawning uses up none of the time to arm.
        let origin = Rc::new(LazyCell::new(Instant::now));
        let sleeper = |delay| {
            let (origin, fired) = (Rc::clone(&origin), Rc::clone(&fired));
            runtime.spawn(async move {
                R::sleep_until(**origin + delay).await;
                fired.set(fired.get() + 1);
            })
        };
        let handles: Vec<_> = scatter(window.clone()).take(timers as usize).map(sleeper).collect();
        runtime.turn().await;
        // The margin covers runtimes that round deadlines up to a millisecond.
        std::thread::sleep(window.end.saturating_sub(origin.elapsed()) + Duration::from_millis(2));

        let unfired = timers - fired.get();
        assert!(unfired > timers / 2, "most timers fired before the last was armed");
        let start = Instant::now();
        join(handles).await;
        nanoseconds(start.elapsed()) / f64::from(unfired)
    })
}
