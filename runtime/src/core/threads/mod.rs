//! Other threads: how they post to a loop, wake its tasks and command it, and how it receives that.

mod doorbell;
mod handle;
mod inbox;
mod mailbox;
pub mod receive;
mod registry;
mod remote;
#[cfg(all(test, frameloop_loom))]
mod remote_loom;
pub mod send;

pub use doorbell::Reason;
pub use handle::{Handle, KeepAlive};
pub use inbox::{Inbox, WhenFull};
pub use registry::{find, find_tag, is_shared, register, wake};
pub use remote::Remote;
