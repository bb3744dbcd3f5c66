//! Tasks: how they are stored, added, woken, polled, joined and ended.

pub mod body;
mod callback;
pub mod cell;
mod id;
pub mod join;
pub mod lifecycle;
pub mod root;
mod slot;
pub mod spawn;
pub mod start;
mod state;
mod store;
pub mod supervision;
pub mod survey;
mod table;
pub mod wake;
pub mod waker;

pub use callback::{CallbackTask, Repeat};
pub use id::{LoopId, LoopTag, MAX_LOOPS, MAX_TASKS, Stamp, TaskId, WakerId};
pub use join::{JoinHandle, NewFuture};
pub use state::Kind;
pub use store::Tasks;
pub use table::Table;
