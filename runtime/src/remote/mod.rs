//! Other threads: how they post to a loop, wake its tasks and command it, and how it receives that.

#[cfg(target_family = "wasm")]
mod channel_page;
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

#[cfg(target_family = "wasm")]
use channel_page as channel;
#[cfg(not(target_family = "wasm"))]
use crossbeam_channel as channel;
pub use handle::{Handle, KeepAlive};
pub use inbox::{Inbox, WhenFull};
pub use notifier::Reason;
pub use off_loop::OffLoop;
pub use registry::{find, find_tag, register, wake};
pub use shared::{Remote, SenderToken};
