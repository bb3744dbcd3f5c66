//! Work that blocks, done on a pool of other threads.
//!
//! One pool serves the process, for [`spawn_blocking`](crate::spawn_blocking), [files](crate::fs)
//! and name lookups. It grows to 500 threads, or [as many as you set](crate::thread::set_blocking_threads).
//! Jobs that must wait for a thread start by priority and then by age, and those of a starved priority
//! get a turn every 100 ms. Jobs at `Background` and `Idle` run on [lowered](crate::thread) threads,
//! and no other job waits for them. Files and lookups are lowered only while four ordinary jobs are
//! under way.
//!
//! ```
//! use frameloop::{blocking, spawn_blocking};
//!
//! let event_loop = frameloop::EventLoop::builder().build()?;
//! event_loop.enter(|| {
//!     let search = spawn_blocking(|| (0_u64..).find(|_| blocking::is_aborted()));
//!     search.abort();
//! });
//! event_loop.run();
//! # Ok::<(), std::io::Error>(())
//! ```

pub(crate) mod job;
pub(crate) mod pool;
pub(crate) mod spawn;
pub(crate) mod status;
#[cfg(feature = "tokio")]
pub(crate) mod tokio;

pub(crate) use job::Job;
pub use status::is_aborted;
pub(crate) use status::{AwaitedJobs, JobKind, let_exit_go_ahead};
