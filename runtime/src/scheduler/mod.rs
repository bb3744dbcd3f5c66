//! Control over tasks: the web's `scheduler`, abort signals, time slicing and queues of your own.
//!
//! ```
//! use frameloop::Priority;
//! use frameloop::scheduler::{TaskBuilder, TaskController, yield_if_needed};
//!
//! frameloop::block_on(async {
//!     let controller = TaskController::new(Priority::Background);
//!     let job = TaskBuilder::new().name("sum").task_signal(controller.signal()).spawn(async {
//!         let mut sum = 0;
//!         for n in 0..100_000_u64 {
//!             sum += n;
//!             yield_if_needed().await;
//!         }
//!         sum
//!     });
//!     // Now the user is waiting for it.
//!     controller.set_priority(Priority::UserBlocking).unwrap();
//!     assert_eq!(job.await, Ok(4_999_950_000));
//! });
//! ```

mod builder;
mod continuation;
mod controller;
pub(crate) mod group;
mod promised;
mod proxy;
mod queue;
mod scoped;
mod slicing;
mod wrapper;

pub use builder::TaskBuilder;
pub use continuation::{SchedulingContext, yield_to_higher};
pub use controller::{PriorityChange, TaskController, TaskSignal};
pub use queue::{PauseGuard, TaskQueue};
pub use slicing::{should_yield, yield_if_needed};
pub use wrapper::{WithPriority, current_priority, with_priority};

pub use crate::sched::AbortReason;
pub use crate::web::abort::{AbortController, AbortSignal};
