//! Seeing what the loop did: long tasks and frames, metrics, a watchdog, and a timeline.
//!
//! ```
//! use std::time::Duration;
//!
//! use frameloop::performance::{self, Entry};
//! use frameloop::{EventLoop, Priority, time};
//!
//! let event_loop = EventLoop::builder().virtual_time().build()?;
//! event_loop.enter(|| {
//!     performance::observe(|entry| {
//!         if let Entry::LongTask(task) = entry {
//!             println!("the task from {} ran for {:?}", task.location, task.ran);
//!         }
//!     });
//!     frameloop::post_task(Priority::UserVisible, || time::advance(Duration::from_millis(80)));
//! });
//! event_loop.run();
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | hear of long tasks, long frames and dropped frames | [`observe`], or [`entries`] afterwards |
//! | count | [`metrics()`] |
//! | hear of a task while it is still stuck | [`Builder::watchdog`](crate::Builder::watchdog) |
//! | see a timeline | [`Builder::trace_file`](crate::Builder::trace_file), or set `FRAMELOOP_TRACE` |
//! | feed `tracing` | enable the target `frameloop` at the `TRACE` level |

mod activity;
mod entry;
mod feed;
mod metrics;
mod monitor;
mod observer;
mod reporter;
mod spans;
mod timeline;
mod trace_file;
mod wait_times;
mod watchdog;

pub(crate) use activity::{Activity, Moment};
pub use entry::{
    DroppedFrames, Entry, LongFrame, LongIntake, Mark, Measure, PhaseTime, SlowCallback, SlowTask,
};
pub use metrics::{Metrics, QueueMetrics, metrics};
pub(crate) use monitor::{Monitor, Options};
pub use observer::{PerformanceObserver, entries, mark, measure, observe};
pub use wait_times::WaitTimes;
pub use watchdog::{Stall, StallKind};
