//! What runs when: the scheduling tree, running a task, and the microtasks after it.

mod abort_reason;
mod abort_token;
mod budget;
pub mod checkpoint;
pub mod coop;
pub mod current;
mod microtasks;
mod node;
pub mod notify;
pub mod priority;
pub mod priority_control;
mod queue;
pub mod queue_control;
pub mod resume;
pub mod run;
mod running;
mod scope;
pub mod selector;
pub mod slice;
#[cfg(target_family = "wasm")]
pub mod slice_page;
mod tree;

pub use abort_reason::AbortReason;
pub use abort_token::{AbortListener, AbortToken};
pub use budget::Budget;
pub use microtasks::{Job, MicrotaskKind, Microtasks};
pub use node::{Link, Node, Placement};
pub use notify::{Notifications, PriorityUpdate};
pub use queue::{Account, Queue, Queues};
pub use running::Running;
pub use scope::Scope;
