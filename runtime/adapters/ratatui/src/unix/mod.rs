//! The terminal, its input and its signals on Unix.

mod arrival;
mod device;
mod input;
mod mask;
mod parser;
mod signals;
mod watchdog;

pub use device::{Device, redirect_stderr};
pub use input::events;
pub use mask::block_all_signals;
pub use signals::{JobControl, Signals};
pub use watchdog::ExitWatchdog;

// The Windows input's logic has no system call, so it is tested here too.
#[cfg(test)]
#[path = "../windows/alt_codes.rs"]
mod alt_codes;
