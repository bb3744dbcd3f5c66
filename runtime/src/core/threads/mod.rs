//! Other threads: how they post to a loop, wake its tasks and command it, and how it receives that.

mod doorbell;
mod handle;
mod inbox;
pub mod receive;
mod registry;
mod remote;
mod remote_join;
#[cfg(all(test, frameloop_loom))]
mod remote_loom;
pub mod send;

pub use doorbell::Reason;
pub use handle::{Handle, KeepAlive};
pub use inbox::{Inbox, WhenFull};
pub use registry::{find, find_tag, is_shared, register, wake};
pub use remote::Remote;
pub use remote_join::RemoteJoinHandle;
