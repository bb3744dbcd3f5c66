//! Three ways to freeze an animation, the reports that find each one, and their cures.
//!
//! ```text
//! cargo run --release --example jank
//! ```
//!
//! A debug build adds files and lines to the backtraces. With `FRAMELOOP_FLIGHTS=DIRECTORY`, each
//! freeze also leaves a timeline there.
//!
//! Read `sins.rs` beside `mended.rs`: both do the same work.

mod mended;
mod sins;

use std::io;
use std::time::Duration;

use frameloop::EventLoop;
use frameloop::performance::{self, Entry};
use frameloop::time::Instant;
use frameloop_examples::{animate, compute_for, millis};

const WATCHDOG_LIMIT: Duration = Duration::from_millis(100);
const ANIMATION: Duration = Duration::from_millis(500);

const RECORDS: u32 = 200;
const CHART_POINTS: u32 = 80;

/// Stands for any call that blocks, such as a synchronous database query.
#[inline(never)]
fn query_database() {
    std::thread::sleep(Duration::from_millis(200));
}

fn import_record() {
    compute_for(Duration::from_millis(1));
}

fn plot_point() {
    performance::span("plot", || compute_for(Duration::from_millis(1)));
}

fn main() -> io::Result<()> {
    frameloop_examples::answer_help(
        "jank",
        "Freezes an animation in three ways, prints the reports, and mends each",
    );
    println!("Three sins, each beside a 60 Hz animation");
    diagnose("A blocking call", sins::load_profile)?;
    diagnose("A chain of microtasks", sins::import_records)?;
    diagnose("A slow frame", sins::show_chart)?;

    println!("\nThe same work, mended");
    diagnose("The call moves to the blocking pool", mended::load_profile)?;
    diagnose("The chain becomes a task that yields", mended::import_records)?;
    diagnose("The chart is plotted before its frame", mended::show_chart)
}

/// Runs the work that `start` begins beside an animation, and prints what the loop says of it.
fn diagnose(title: &str, start: fn()) -> io::Result<()> {
    println!("\n  {title}");
    // The watchdog speaks from its own thread while the loop is still stuck, so it would also name
    // a task that never ends.
    let event_loop = EventLoop::builder()
        .watchdog(WATCHDOG_LIMIT, |stall| {
            println!("    watchdog: {}", stall.to_string().replace('\n', "\n    "));
        })
        .build()?;

    event_loop.enter(|| {
        // An observer hears afterwards, and knows how long it took in all.
        performance::observe(|entry| match entry {
            Entry::LongTask(_) => println!("    {entry}"),
            // A frame that was only held up would repeat the long task's entry.
            Entry::LongFrame(frame) if !frame.callbacks.is_empty() => println!("    {entry}"),
            _ => {}
        });
        frameloop::spawn(async {
            let end = Instant::now() + ANIMATION;
            let frames = animate(|frame| frame.timestamp() < end).await;
            let gap = millis(frames.longest_gap);
            println!(
                "    frames: {} drawn, {} missed, longest gap {gap}",
                frames.drawn, frames.missed
            );
        });
        start();
    });
    event_loop.run();
    Ok(())
}
