//! The work that is measured. README.md describes each workload.

pub mod jobs;
pub mod latency;
pub mod memory;
pub mod pooled;
pub mod remote;
pub mod saturation;
pub mod scale;
pub mod service;
mod tasks;
pub mod throughput;
pub mod toolkit;
pub mod web;

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::ops::Range;
use std::time::{Duration, Instant};

const BACKGROUND_TASKS: usize = 1_000;
const SLICE: Duration = Duration::from_micros(20);

/// The mean cost of an operation in nanoseconds, over `batches` batches of `operations` each.
///
/// One more batch runs first, untimed, to fill caches and free lists.
async fn time_batches(batches: u64, operations: u64, mut batch: impl AsyncFnMut()) -> f64 {
    batch().await;
    let start = Instant::now();
    for _ in 0..batches {
        batch().await;
    }
    nanoseconds(start.elapsed()) / (batches * operations) as f64
}

/// Keeps the thread busy for one slice of background work.
fn spin_for_slice() {
    let end = Instant::now() + SLICE;
    while Instant::now() < end {}
}

fn nanoseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

/// Durations scattered evenly over a range, the same for every runtime and every run.
fn scatter(range: Range<Duration>) -> impl Iterator<Item = Duration> {
    let range = range.start.as_nanos() as u64..range.end.as_nanos() as u64;
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(move || Duration::from_nanos(random.u64(range.clone())))
}

/// Makes pairs of connected, non-blocking loopback sockets.
struct Loopback(TcpListener);

impl Loopback {
    fn new() -> io::Result<Self> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map(Self)
    }

    fn connect(&self) -> io::Result<(TcpStream, TcpStream)> {
        let client = TcpStream::connect(self.0.local_addr()?)?;
        let (server, _) = self.0.accept()?;
        for stream in [&client, &server] {
            stream.set_nodelay(true)?;
            stream.set_nonblocking(true)?;
        }
        Ok((client, server))
    }
}
