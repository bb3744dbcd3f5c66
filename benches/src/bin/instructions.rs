//! Runs batches of one workload for `.ci/instructions` to count, and prints how many operations
//! that was.
//!
//! The script builds this file by itself, which spares it the benchmarks' dependencies. So it uses
//! none of their library.

#[path = "../workloads/tasks.rs"]
mod tasks;

use std::convert::Infallible;
use std::rc::Rc;
use std::{env, io};

use frameloop::promise::Promise;
use frameloop::scheduler::{TaskBuilder, TaskQueue};
use frameloop::sync::Mutex;
use frameloop::{EventLoop, Priority};
use futures_lite::FutureExt;
use futures_lite::future::poll_fn;

struct Frameloop;

impl tasks::Spawner for Frameloop {
    fn start<F: Future + 'static>(&self, future: F) -> impl Future<Output = F::Output> {
        let mut handle = frameloop::spawn(future);
        poll_fn(move |context| handle.poll(context).map(|result| result.expect("the task failed")))
    }
}

/// Returns how many operations it was.
async fn run_batch(workload: &str) -> u64 {
    const SPAWNS: u64 = 1_000;
    const SWITCHERS: u64 = 200;
    const YIELDS: u64 = 1_000;
    const TRIPS: u64 = 10_000;
    match workload {
        "spawn" => {
            tasks::spawn(&Frameloop, SPAWNS).await;
            SPAWNS
        }
        "switch" | "recorded-switch" => {
            tasks::switches(&Frameloop, SWITCHERS, YIELDS).await;
            SWITCHERS * YIELDS
        }
        "queue-switch" | "queues-switch" => {
            let count = if workload == "queue-switch" { 1 } else { SWITCHERS };
            let queues: Vec<_> =
                (0..count).map(|_| TaskQueue::new("switches", Priority::UserVisible)).collect();
            let spawn = |queue| TaskBuilder::new().queue(queue).spawn(tasks::switch(YIELDS));
            let queues = queues.iter().cycle().take(SWITCHERS as usize);
            for task in queues.map(spawn).collect::<Vec<_>>() {
                task.await.expect("the task failed");
            }
            SWITCHERS * YIELDS
        }
        "round-trip" => {
            tasks::round_trips(&Frameloop, TRIPS).await;
            TRIPS
        }
        "free-lock" => locking(1, TRIPS).await,
        "busy-lock" => locking(16, TRIPS).await,
        "await" => {
            let awaits = Promise::<(), Infallible>::from_async(async {
                for trip in 0..TRIPS {
                    Promise::<u64, Infallible>::resolved(trip).await?;
                }
                Ok(())
            });
            let Ok(()) = awaits.await;
            TRIPS
        }
        _ => panic!("no workload is called `{workload}`"),
    }
}

/// With more than one task, each yields while it holds the lock.
async fn locking(tasks: u64, operations: u64) -> u64 {
    let mutex = Rc::new(Mutex::new(()));
    let task = |_| {
        let mutex = mutex.clone();
        frameloop::spawn(async move {
            for _ in 0..operations / tasks {
                let _guard = mutex.lock().await;
                if tasks > 1 {
                    frameloop::yield_now().await;
                }
            }
        })
    };
    for task in (0..tasks).map(task).collect::<Vec<_>>() {
        task.await.expect("the task failed");
    }
    operations
}

fn main() -> io::Result<()> {
    let [_, workload, batches] = &env::args().collect::<Vec<_>>()[..] else {
        return Err(io::Error::other("usage: instructions WORKLOAD BATCHES"));
    };
    let batches: u64 = batches.parse().map_err(io::Error::other)?;
    let builder = match workload.as_str() {
        "recorded-switch" => EventLoop::builder().flight_recorder(1 << 20),
        _ => EventLoop::builder(),
    };
    let operations = builder.build()?.block_on(async {
        let mut operations = 0;
        for _ in 0..batches {
            operations += run_batch(workload).await;
        }
        operations
    });
    println!("{operations}");
    Ok(())
}

/// Replaces the C library's clock with one that gains a nanosecond at each reading.
///
/// A busy loop looks for timers and I/O by the clock. Under valgrind it would do so far more often
/// for each task than it really does, and more often still on a busy machine. Virtual time would
/// be steady too, but takes other paths through the loop.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[allow(unsafe_code, reason = "the linker must see the function's name")]
mod slow_clock {
    use std::ffi::c_int;
    use std::mem::MaybeUninit;
    use std::sync::atomic::{AtomicI64, Ordering};

    const SECOND: i64 = 1_000_000_000;

    // SAFETY: the signature is C's, whose `timespec` is two `i64`s on these targets.
    #[unsafe(no_mangle)]
    extern "C" fn clock_gettime(_clock: c_int, time: &mut MaybeUninit<[i64; 2]>) -> c_int {
        static NANOSECONDS: AtomicI64 = AtomicI64::new(SECOND);
        let now = NANOSECONDS.fetch_add(1, Ordering::Relaxed);
        time.write([now / SECOND, now % SECOND]);
        0
    }
}
