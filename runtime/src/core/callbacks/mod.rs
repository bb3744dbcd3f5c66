//! Storage for user callbacks, which never calls or drops one while anything is borrowed.

mod handle;
mod isolated;
mod observer;
mod registry;
mod take_cell;

pub use handle::{CallbackHandle, CallbackList};
pub use isolated::{Isolated, IsolatedList};
pub use observer::Observer;
pub use registry::{Key, Registry};
pub use take_cell::TakeCell;
