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
//!
//! # Locations
//!
//! A report gives the line that made the work, not the line where the work spent its time.
//!
//! | Work | Location |
//! |---|---|
//! | a future | the `spawn` or `block_on`, at every poll |
//! | a closure, timer, microtask or promise callback | the call that posted or registered it, on whichever thread |
//! | a listener, observer, message handler or renderer | the call that added it |
//! | the closure of `EventLoop::enter`, reported like a task | that call |
//! | a posted event's task | the `post`; its slow listeners are in `callbacks` |
//! | a future resumed by `next_frame`, `next_idle` or `yield_to_higher` | that call |
//! | a future resumed by a promise | its `spawn`, in the `callbacks` of the task that settled the promise |
//!
//! # The timeline's format
//!
//! The file is `{"traceEvents": [...]}` in Chrome's Trace Event format. Times are microseconds on the
//! loop's clock, real or virtual.
//!
//! | `cat` | `name` | `ph` | `args` |
//! |---|---|---|---|
//! | `task` | the task's name, or `Task FILE:LINE` | `X` | `location`, `queue`, `priority`, `waited_us` |
//! | `task` | `Post`: where a task was posted or woken, or its timer set | `I`, and an arrow from `s` to `f` | |
//! | `callback` | `Callback FILE:LINE` | `X` | `location` |
//! | `callback` | a named future's name, where a frame, an idle period or a promise resumes it | `X` | |
//! | `span` | the app's name | `X` | `location` |
//! | `checkpoint` | `Run microtasks` | `X` | |
//! | `microtask` | `Microtask FILE:LINE` or `Tick FILE:LINE` | `X` | `location` |
//! | `frame` | `Update the rendering` | `X` | |
//! | `frame_phase` | the `FramePhase`, such as `Layout` | `X` | an empty `data`, which DevTools needs |
//! | `vsync` | `Vsync`, at the tick that a frame was drawn for | `I` | `missed` |
//! | `task` | an offloaded poll, as `Task FILE:LINE`, on tracks called `THREAD: offloaded` | `X` | as for any task |
//! | `idle` | `Idle period`, on the track `THREAD: idle periods` | `X` | |
//! | `intake` | `Take in`: a piece of a burst | `X` | |
//! | `boost` | `Priority boost`, when a lock's holder inherits a priority | `I` | `location`, `name`, `priority` |
//! | `stall` | `Stall`, in flights, on the track `THREAD: stalls` | `X` | `location`, `message`, `backtrace` |
//! | `mark` | the app's name | `I` | |
//! | `measure` | the app's name, on tracks called `THREAD: measures` | `X` | |
//!
//! DevTools takes some names for Chromium's own, and would refuse the file. If the app gives one of
//! those, its category is added: a span called `Paint` is written as `Paint (span)`.
//!
//! A task has an arrow from the code that queued it. For a post from another thread, that starts on the
//! sender's track if it has one in the file, and otherwise on `THREAD: other threads`. A socket's wake
//! has no arrow, nor has another thread's.
//!
//! # `tracing`
//!
//! Everything has the target `frameloop`, and spans have the level `TRACE`.
//!
//! | Span | Covers | Fields |
//! |---|---|---|
//! | `task` | one task with its checkpoint | `location`, `name` if it has one, `queue`, `priority`, `waited_us` |
//! | `callback` | a listener, observer, frame callback, renderer step or `enter`, with its checkpoint | `location` |
//! | `checkpoint` | a drain of the microtask queue that had something to run | |
//! | `span` | one of the app's own | `name`, `location` |
//! | `frame` | a rendering update | |
//! | `frame_phase` | one step of it | `phase` |
//!
//! | Event | Level | When | Fields |
//! |---|---|---|---|
//! | `task_ran` | `TRACE` | a task or an `enter` has ended | `location`, `ran_us` |
//! | `vsync` | `TRACE` | a frame begins | `missed` |
//! | `idle_period` | `TRACE` | an idle period has ended | `length_us` |
//! | `long_task`, `long_frame`, `long_intake` | `WARN` | that entry is made | the entry's text as the message |
//!
//! A subscriber or filter that changes while the loop runs takes effect when the loop is next entered,
//! or next looks at I/O.

#[cfg_attr(
    not(all(
        feature = "backtrace",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "no_backtrace.rs"
)]
mod backtrace;
mod entry;
mod feed;
mod group;
mod histogram;
mod label;
pub(crate) mod meter;
mod metrics;
mod monitor;
mod open_spans;
mod options;
mod outstanding;
mod reporter;
mod stall;
mod timeline;
mod tracing_spans;
mod user_timing;
mod watchdog;

pub use entry::{DroppedFrames, Entry, LongFrame, LongTask, Mark, Measure, SlowCallback};
pub use feed::{entries, observe};
pub use histogram::Histogram;
pub(crate) use label::Span;
pub use meter::{Meter, Reading, meter};
pub use metrics::{Metrics, QueueMetrics, metrics};
pub(crate) use monitor::{Monitor, OffloadedPoll};
pub(crate) use options::Options;
pub use outstanding::{LiveResource, LiveTask, Outstanding, TaskState, WaitReason, outstanding};
pub use stall::{StackFrame, Stall, StallKind};
pub(crate) use timeline::AutoSave;
pub use timeline::{FlightRecorder, Saving, flight_recorder};
pub use user_timing::{mark, measure, span};
