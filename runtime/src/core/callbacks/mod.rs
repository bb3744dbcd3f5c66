//! Keeping the user's callbacks, so that none is called or dropped while anything is borrowed.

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
