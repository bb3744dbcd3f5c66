//! Tasks: how they are stored, added, woken, polled and ended.

pub mod body;
mod id;
mod join;
pub mod lifecycle;
mod outputs;
pub mod root;
mod slot;
pub mod spawn;
mod state;
mod store;
pub mod survey;
mod table;
mod ticket;
mod ties;
pub mod wake;
pub mod waker;

pub use id::{LoopId, LoopTag, MAX_LOOPS, MAX_TASKS, Stamp, TaskId, pack, unpack};
pub use join::{AbortOnDrop, JoinHandle, OnKeepAlive};
pub use outputs::Outputs;
pub use slot::{Placement, Shift, Tie};
pub use state::Kind;
pub use store::{Picked, Taken, Tasks};
pub use ticket::{Repeat, Ticket};
