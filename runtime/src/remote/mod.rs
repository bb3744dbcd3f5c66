//! Other threads: how they post to a loop, wake its tasks and command it, and how it receives that.

mod handle;
mod inbox;
mod mailbox;
mod notifier;
mod off_loop;
pub mod receive;
mod registry;
#[cfg(all(test, frameloop_loom))]
mod remote_loom;
pub mod send;
mod shared;

pub use handle::{Handle, KeepAlive};
pub use inbox::{Inbox, WhenFull};
pub use notifier::Reason;
pub use off_loop::OffLoop;
pub use registry::{find, find_tag, is_shared, register, wake};
pub use shared::Remote;
