//! A trial under sliced load on async-runtime's pool, which has priorities but needs `Send` tasks.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use async_runtime::{Priority, RuntimeBuilder};
use cpu_time::ThreadTime;
use futures_lite::future::{block_on, yield_now};

use super::latency::{Delays, Trial};
use super::{BACKGROUND_TASKS, SLICE, spin_for_slice};
use crate::runtimes::AsyncRuntime;

/// The pool has one thread. async-io's own thread waits for sockets and timers meanwhile.
pub fn loaded(trial: Trial) -> io::Result<Delays> {
    let pool = RuntimeBuilder::new(NonZeroUsize::MIN).build()?;
    let slices = Arc::new(AtomicU32::new(0));
    for _ in 0..BACKGROUND_TASKS {
        let slices = slices.clone();
        let load = async move {
            loop {
                spin_for_slice();
                slices.fetch_add(1, Relaxed);
                yield_now().await;
            }
        };
        pool.spawn::<_, ()>(Priority::Background, load).map_err(io::Error::other)?.detach();
    }
    let probe = async move {
        let (start, cpu_start) = (Instant::now(), ThreadTime::try_now()?.as_duration());
        slices.store(0, Relaxed);
        let nanoseconds = trial.delays::<AsyncRuntime>().await?;
        let share = |part: Duration| 100.0 * part.div_duration_f64(start.elapsed());
        Ok(Delays {
            nanoseconds,
            background_share: share(SLICE * slices.load(Relaxed)),
            cpu_share: share(ThreadTime::try_now()?.as_duration() - cpu_start),
            step_nanoseconds: None,
        })
    };
    let delays = block_on(pool.spawn(Priority::High, probe).map_err(io::Error::other)?);
    pool.shutdown_now().map_err(io::Error::other)?;
    delays
}
