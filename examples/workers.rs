//! CPU work off the loop, while frames hold.
//!
//! ```text
//! cargo run --release --example workers
//! ```
//!
//! It counts primes twice beside a 60 Hz animation: on the loop itself, and then on workers.

use std::cell::Cell;
use std::error::Error;
use std::ops::Range;
use std::rc::Rc;
use std::thread;

use frameloop::time::Instant;
use frameloop::worker::{Port, Worker};
use frameloop::{frame, spawn, yield_now};
use frameloop_examples::{animate, grouped, millis};
use futures_lite::StreamExt;

/// About a second's work in either build.
const LIMIT: u32 = if cfg!(debug_assertions) { 500_000 } else { 2_000_000 };
const CHUNK: u32 = LIMIT / 100;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    frameloop_examples::answer_help(
        "workers",
        "Counts primes beside an animation, on the loop and then on workers",
    );
    let workers = thread::available_parallelism()?.get();
    println!("Counting the primes below {} beside a 60 Hz animation.\n", grouped(LIMIT.into()));
    print_row("", ["primes", "time", "frames", "missed", "longest gap"]);
    frameloop::block_on(async {
        measure("on the loop", async { Ok(count_primes(0..LIMIT)) }).await?;
        measure(&format!("on workers ({workers})"), count_on_workers(workers)).await
    })
}

async fn count_on_workers(workers: usize) -> Result<u64> {
    let chunks = (0..LIMIT).step_by(CHUNK as usize).map(|from| from..LIMIT.min(from + CHUNK));
    let pool = (1..=workers)
        .map(|number| Worker::builder(&format!("primes-{number}")).spawn(answer_requests))
        .collect::<std::io::Result<Vec<_>>>()?;

    // Dealing the chunks out in turn gives every worker its share of the large numbers.
    let mut dealt = vec![0; workers];
    for (chunk, turn) in chunks.zip((0..workers).cycle()) {
        pool[turn].1.post_message(chunk)?;
        dealt[turn] += 1;
    }

    let mut primes = 0;
    for ((worker, port), chunks) in pool.into_iter().zip(dealt) {
        // Each answer arrives as a task. Dropping the port then ends the worker's stream.
        primes += port.take(chunks).fold(0, |sum, count| sum + count).await;
        worker.join().await?;
    }
    Ok(primes)
}

/// A worker's main function. It runs on that thread's own loop.
async fn answer_requests(mut port: Port<u64, Range<u32>>) {
    while let Some(range) = port.next().await {
        if port.post_message(count_primes(range)).is_err() {
            return;
        }
    }
}

fn count_primes(range: Range<u32>) -> u64 {
    let is_prime = |&n: &u32| n >= 2 && (2..=n.isqrt()).all(|divisor| n % divisor != 0);
    range.filter(is_prime).count() as u64
}

/// Runs `count` beside an animation, and prints how both fared.
async fn measure(name: &str, count: impl Future<Output = Result<u64>>) -> Result<()> {
    let is_counting = Rc::new(Cell::new(true));
    let keep_going = is_counting.clone();
    let animation = spawn(animate(move |_| keep_going.get()));
    // Let the animation get going, and then step out of its frame.
    frame::next_frame().await;
    yield_now().await;

    let start = Instant::now();
    let primes = count.await?;
    let time = start.elapsed();
    is_counting.set(false);

    let frames = animation.await?;
    let (drawn, missed) = (grouped(frames.drawn), grouped(frames.missed));
    print_row(
        name,
        [&grouped(primes), &millis(time), &drawn, &missed, &millis(frames.longest_gap)],
    );
    Ok(())
}

fn print_row(name: &str, [primes, time, frames, missed, gap]: [&str; 5]) {
    println!("{name:16}{primes:>9}{time:>10}{frames:>9}{missed:>9}{gap:>14}");
}
