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
//! | be told of long tasks, long frames and dropped frames | [`observe`], or [`entries`] afterwards |
//! | name the part of a task that is slow | [`span`] |
//! | count | [`metrics()`] |
//! | export counters and histograms, from any thread | [`meter()`] |
//! | be told of a task while it is still stuck | [`Builder::watchdog`](crate::Builder::watchdog) |
//! | see what led up to a stall | [`Builder::flight_recorder`](crate::Builder::flight_recorder), or set `FRAMELOOP_FLIGHTS` |
//! | see a whole timeline | [`Builder::trace_file`](crate::Builder::trace_file), or set `FRAMELOOP_TRACE` |
//! | learn why `run` has not returned | [`outstanding()`] |
//! | feed `tracing` | enable the target `frameloop` at the `TRACE` level |

#[cfg_attr(
    not(all(
        feature = "backtrace",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "no_backtrace.rs"
)]
mod backtrace;
mod counters;
mod entry;
mod feed;
mod group;
mod histogram;
mod label;
pub(crate) mod meter;
mod metrics;
mod moment;
mod monitor;
mod observer;
mod open_spans;
mod options;
mod outstanding;
mod reporter;
mod spans;
mod stall;
mod timeline;
mod user_timing;
mod watchdog;

pub use entry::{
    DroppedFrames, Entry, LongFrame, LongIntake, LongTask, Mark, Measure, PhaseTime, SlowCallback,
};
pub use histogram::{Histogram, WaitTimes};
pub(crate) use label::SpanInfo;
pub use meter::{Meter, Reading, meter};
pub use metrics::{Metrics, QueueMetrics, metrics};
pub(crate) use moment::{Moment, OffloadedPoll};
pub(crate) use monitor::Monitor;
pub use observer::{PerformanceObserver, entries, flight_recorder, observe};
pub(crate) use options::Options;
pub(crate) use outstanding::Waits;
pub use outstanding::{LiveResource, LiveTask, Outstanding, TaskState, WaitReason, outstanding};
pub use stall::{StackFrame, Stall, StallKind};
pub(crate) use timeline::AutoSave;
pub use timeline::{FlightRecorder, Saving};
pub use user_timing::{mark, measure, span};
