//! Recording when input arrives, on another thread, since a busy loop reads it only later.

use std::io;

use frameloop::io::Descriptor;
use frameloop::time::Instant;
use parking_lot::Mutex;

use super::device;

/// When the oldest input arrived whose time has not been taken.
static ARRIVED: Mutex<Option<Instant>> = Mutex::new(None);

/// Watches the terminal without reading it. If that fails, input counts as arriving when it is read.
pub async fn watch() -> io::Result<()> {
    let input = Descriptor::new(device::reopen_input()?)?;
    let record = |input: &_| {
        // The lock comes first, so that input which the loop has already read is never recorded.
        let mut arrived = ARRIVED.lock();
        if rustix::io::ioctl_fionread(input)? > 0 {
            arrived.get_or_insert_with(Instant::now);
        }
        Err(io::ErrorKind::WouldBlock.into())
    };
    input.read_with(record).await
}

/// When the input that has just been read arrived.
pub fn take() -> Instant {
    ARRIVED.lock().take().unwrap_or_else(Instant::now)
}
