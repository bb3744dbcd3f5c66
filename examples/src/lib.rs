//! What the demo programs share.

use std::time::{Duration, Instant};

mod frames;

pub use frames::{FrameStats, animate};

/// A duration in milliseconds, to about three figures.
pub fn millis(duration: Duration) -> String {
    let ms = duration.as_secs_f64() * 1e3;
    let decimals = match ms {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{ms:.decimals$} ms")
}

/// A count with its thousands set apart.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// Keeps the processor busy, standing in for real work. It takes as long in any build and on any
/// machine, and so do the demos.
pub fn compute_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}

/// For a program that takes no arguments: answers `--help`, and refuses anything else.
pub fn answer_help(name: &'static str, about: &'static str) {
    clap::Command::new(name).about(about).get_matches();
}
