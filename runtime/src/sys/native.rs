//! What Unix and Windows share.

use std::fmt;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Instant;

/// When the process first read a clock.
pub static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[inline]
pub fn nanos_since_epoch() -> u64 {
    let epoch = *EPOCH;
    let elapsed = Instant::now().saturating_duration_since(epoch);
    // Five centuries must pass before this overflows.
    elapsed.as_secs() * 1_000_000_000 + u64::from(elapsed.subsec_nanos())
}

/// Prints a line to standard error, and ignores a failure, since there is nowhere left to report
/// it.
pub fn print_error(text: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{text}");
}
