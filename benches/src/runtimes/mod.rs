//! Each runtime's way of giving a workload what it needs.

mod async_runtime;
#[cfg(all(feature = "linux-peers", target_os = "linux"))]
mod compio;
mod frameloop;
#[cfg(all(feature = "linux-peers", target_os = "linux"))]
mod glommio;
mod interface;
#[cfg(all(feature = "linux-peers", target_os = "linux"))]
mod monoio;
mod smol;
mod tokio;

pub use self::async_runtime::AsyncRuntime;
pub use self::frameloop::{Frameloop, Setting};
pub use self::interface::{
    FRAME_INTERVAL, FuturesIo, Hold, Remote, Runtime, Socket, Toolkit, Urgency,
};
#[cfg(all(feature = "linux-peers", target_os = "linux"))]
pub use self::{compio::Compio, glommio::Glommio, monoio::Monoio};
pub use self::{smol::Smol, tokio::Tokio};
