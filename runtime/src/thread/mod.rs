//! Threads' priorities in the operating system, and the sizes of the pools.
//!
//! Work at `Background` and `Idle` that leaves the loop's thread runs on *lowered* threads, which get
//! the CPU time that others leave. That covers [`offload`](crate::offload),
//! [`spawn_blocking`](crate::spawn_blocking), files, and a
//! [worker](crate::worker::WorkerBuilder::priority). It takes no privileges, and where the system
//! refuses, the work runs all the same.
//!
//! | System | A lowered thread has |
//! |---|---|
//! | Linux | A nice value of 19, and the policy `SCHED_BATCH` |
//! | macOS | The quality-of-service class *utility* |
//! | Windows | `THREAD_PRIORITY_LOWEST` |
//!
//! Once a process has lowered a thread, its loops on Linux ask for a slice of 100 µs, with which they
//! preempt such threads as soon as they wake.
//!
//! This crate's own threads never inherit a lowered priority. Other threads and child processes may, so
//! start a library's global pool before its first use in lowered work. A lowered thread that holds a
//! `std` lock keeps its waiters waiting at its own pace. [This crate's locks](crate::sync) raise an
//! offloaded future from its next poll.
//!
//! Under a CPU quota, lowered threads use up the quota too, and the loop is then throttled with them.
//! Leave the loop a core's worth by making the pool smaller.

mod children;
mod loop_thread;

pub(crate) use loop_thread::LoopThread;

use crate::blocking::pool::{BLOCKING, Class, MOST_THREADS, OFFLOAD};
use crate::sched::priority::Priority;
use crate::sys::threads;

/// Lowers the calling thread if `priority` is `Background` or `Idle`. It is for pools that are not
/// this crate's, such as rayon's:
///
/// ```
/// use frameloop::{Priority, thread};
///
/// let pool = rayon_core::ThreadPoolBuilder::new()
///     .start_handler(|_| thread::set_priority(Priority::Background))
///     .build()?;
/// assert_eq!(pool.join(|| 6, || 7), (6, 7));
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
///
/// Any other priority makes a lowered thread ordinary again, where the system allows that. Linux does
/// not without privileges, so there give lowered work threads of its own.
pub fn set_priority(priority: Priority) {
    match Class::of(priority) {
        Class::Lowered => threads::lower(),
        Class::Ordinary => threads::restore(),
    }
}

/// Sets how many [offloaded](crate::offload) futures the process polls at once. The default is the
/// number of cores, or the CPU quota if that is less.
///
/// Polls above `Background` count only each other, so that they never wait for lowered ones.
///
/// # Panics
///
/// Unless `threads` is from 1 to 10,000.
#[track_caller]
pub fn set_offload_threads(threads: usize) {
    OFFLOAD.get().set_limit(checked(threads));
}

/// How many [offloaded](crate::offload) futures the process polls at once.
pub fn offload_threads() -> usize {
    OFFLOAD.get().limit()
}

/// Sets how many [blocking jobs](crate::blocking) the process runs at once. The default is 500, or the
/// variable `BLOCKING_MAX_THREADS`.
///
/// Jobs above `Background` count only each other, so that they never wait for lowered ones.
///
/// # Panics
///
/// Unless `threads` is from 1 to 10,000.
#[track_caller]
pub fn set_blocking_threads(threads: usize) {
    BLOCKING.get().set_limit(checked(threads));
}

#[track_caller]
fn checked(threads: usize) -> usize {
    assert!(
        (1..=MOST_THREADS).contains(&threads),
        "frameloop: a pool has from 1 to {MOST_THREADS} threads, not {threads}"
    );
    threads
}
