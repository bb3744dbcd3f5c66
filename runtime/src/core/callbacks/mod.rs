//! Keeping the user's callbacks, so that none is called or dropped while anything is borrowed.

mod handle;
mod isolated;
mod lent;
mod observer;
mod registry;

pub use handle::{CallbackHandle, CallbackList};
pub use isolated::{Isolated, IsolatedList};
pub use lent::Lent;
pub use observer::Observer;
pub use registry::{Key, Registry};
