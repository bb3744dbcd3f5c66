//! An async runtime with a browser's event loop.
//!
//! One thread picks tasks by priority, drains microtasks after each, paces frames against vsync,
//! does idle work in the gaps, and otherwise sleeps. It is for programs that must stay responsive
//! while they are busy: UIs, script hosts and latency-sensitive services.
//!
//! ```
//! use std::time::Duration;
//!
//! use frameloop::{Priority, frame, scheduler, time};
//!
//! frameloop::block_on(async {
//!     // Heavy work steps aside whenever something more urgent waits.
//!     let job = frameloop::spawn_at(Priority::Background, async {
//!         let mut sum = 0_u64;
//!         for n in 0..100_000 {
//!             sum += n;
//!             scheduler::yield_if_needed().await;
//!         }
//!         sum
//!     });
//!     time::sleep(Duration::from_millis(1)).await;
//!     println!("frame {}", frame::next_frame().await.number());
//!     assert_eq!(job.await, Ok(4_999_950_000));
//! });
//! ```
//!
//! # One turn
//!
//! 1. Run one task: the oldest of the highest [`Priority`].
//! 2. Drain the microtask queue.
//! 3. Take in what arrived: posts from other threads, expired timers, ready I/O.
//! 4. If a frame is due, update the rendering.
//! 5. If nothing is runnable, run idle work, or else sleep until the next deadline or event.
//!
//! Waking a future queues a task at that future's own priority. Any runtime-neutral future works
//! here, and wakers may be used from any thread.
#![deny(missing_docs, missing_debug_implementations)]
// Some of the core is used only by features that a page leaves out.
#![cfg_attr(
    target_family = "wasm",
    allow(dead_code, unused_imports, rustdoc::broken_intra_doc_links)
)]

#[cfg(all(target_family = "wasm", any(feature = "hyper", feature = "tokio")))]
compile_error!(
    "a page has no sockets, so frameloop's features `hyper` and `tokio` do not work there"
);

// These modules are the core. Parts of them are used only by the tokio driver.
#[cfg_attr(not(feature = "tokio"), allow(dead_code))]
mod core;
mod error;
#[cfg_attr(not(feature = "tokio"), allow(dead_code))]
mod reactor;
mod remote;
#[cfg_attr(not(feature = "tokio"), allow(dead_code))]
mod sched;
mod sys;
mod task;
#[cfg_attr(not(feature = "tokio"), allow(dead_code))]
mod util;
#[cfg_attr(target_family = "wasm", path = "virtual_time/mod_page.rs")]
mod virtual_time;

// These modules are features, built on the core.
#[cfg(not(target_family = "wasm"))]
pub mod blocking;
#[cfg(not(target_family = "wasm"))]
pub mod fs;
mod guard;
#[cfg(not(target_family = "wasm"))]
pub mod io;
#[cfg(not(target_family = "wasm"))]
pub mod net;
#[cfg(not(target_family = "wasm"))]
mod offload;
pub mod performance;
pub mod scheduler;
#[cfg(not(target_family = "wasm"))]
#[cfg_attr(unix, path = "signal/mod.rs")]
#[cfg_attr(windows, path = "signal/windows.rs")]
pub mod signal;
pub mod sync;
pub mod time;
mod web;

// These modules run a loop, start one, or adapt one to another library.
#[cfg(not(target_family = "wasm"))]
pub mod compositor;
mod event_loop;
#[cfg(feature = "hyper")]
pub mod hyper;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(not(target_family = "wasm"))]
pub mod thread;
#[cfg(not(target_family = "wasm"))]
pub mod worker;

#[cfg(feature = "macros")]
pub use frameloop_macros::{main, test};

#[cfg(not(target_family = "wasm"))]
pub use crate::blocking::spawn::spawn_blocking;
pub use crate::core::callbacks::CallbackHandle;
pub use crate::core::errors::{Panic, PanicPolicy};
pub use crate::error::{JoinError, LoopError, PostError};
pub use crate::event_loop::{Builder, EventLoop, TurnStatus, block_on, idle};
pub use crate::guard::CancelOnDrop;
#[cfg(not(target_family = "wasm"))]
pub use crate::offload::offload;
pub use crate::remote::{Handle, KeepAlive};
pub use crate::sched::priority::Priority;
pub use crate::scheduler::group::TaskGroup;
pub use crate::task::JoinHandle;
pub use crate::task::start::{post_task, queue_microtask, quit, spawn, spawn_at, yield_now};
pub use crate::web::profile::Profile;
pub use crate::web::{event, frame, message, node, promise};

/// For frameloop's own adapters. It may change in any release.
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub mod supervision {
    #[cfg(feature = "tokio")]
    pub use crate::blocking::tokio::share_runtimes;
    pub use crate::offload::{is_offloaded, offload_supervised as offload, set_offloaded_priority};
    pub use crate::performance::meter::record_wait;
    pub use crate::task::supervision::{Cause, Place, Supervisor, spawn, spawn_attributed};
}
