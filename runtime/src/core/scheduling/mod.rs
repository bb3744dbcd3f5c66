//! What runs when: queues, what a task hands on, running a task, and the microtasks after it.

pub mod checkpoint;
pub mod coop;
pub mod current;
mod microtasks;
mod queue;
pub mod queue_control;
pub mod resume;
pub mod run;
mod running;
mod scope;
pub mod shifts;
pub mod slice;

pub use microtasks::{Job, MicrotaskKind, Microtasks};
pub use queue::{Queue, QueueRef, Queues};
pub use running::Running;
pub use scope::Scope;
