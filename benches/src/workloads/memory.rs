//! Resident memory. These figures mean something only in a process that has done nothing else.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::task::Poll;

use super::scatter;
use super::tasks::join;
use super::throughput::{DISTANT, arm_timers};
use crate::runtimes::Runtime;

const TASKS: usize = 1_000_000;
/// Tasks are parked so many at a time, so that the run queue stays small and is not what is weighed.
const BATCH: usize = 1_000;

fn resident_bytes() -> io::Result<f64> {
    let usage = memory_stats::memory_stats();
    let usage = usage.ok_or_else(|| io::Error::other("resident memory cannot be read"))?;
    Ok(usage.physical_mem as f64)
}

/// Bytes for each of a million tasks that hold nothing and have been polled once, with its
/// join handle.
pub fn parked_task(runtime: &impl Runtime) -> io::Result<f64> {
    thread_local! {
        // Here rather than in the future, which has to be empty.
        static PARKED: Cell<usize> = const { Cell::new(0) };
    }
    let park = || {
        poll_fn(|_| {
            PARKED.set(PARKED.get() + 1);
            Poll::<()>::Pending
        })
    };
    runtime.block_on(async {
        PARKED.set(0);
        let before = resident_bytes()?;
        // Some runtimes free a task once it has neither a handle nor a waker.
        let mut handles = Vec::with_capacity(TASKS);
        while handles.len() < TASKS {
            handles.extend((0..BATCH).map(|_| runtime.spawn(park())));
            runtime.turn().await;
        }
        assert_eq!(PARKED.get(), TASKS);
        let grown = resident_bytes()? - before;
        Ok(grown / TASKS as f64)
    })
}

/// How far a second burst of tasks and timers raises the peak, as a percentage of the first.
pub fn second_burst(runtime: &impl Runtime) -> io::Result<f64> {
    let peak_of_burst = async || {
        let _timers = arm_timers(runtime, scatter(DISTANT).take(TASKS / 4).collect()).await;
        let handles: Vec<_> = (0..TASKS).map(|_| runtime.spawn(async {})).collect();
        let peak = resident_bytes();
        join(handles).await;
        peak
    };
    runtime.block_on(async {
        let before = resident_bytes()?;
        let first = peak_of_burst().await?;
        runtime.turn().await;
        let second = peak_of_burst().await?;
        Ok(100.0 * (second - first).max(0.0) / (first - before))
    })
}
