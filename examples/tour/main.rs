//! A six-second tour: the order in which work runs, and how the loop holds up under load.
//!
//! ```text
//! cargo run --release -p frameloop-tour
//! ```

mod load;
mod ordering;
mod report;
mod visitor;

use std::io::{self, Write};
use std::process::ExitCode;

use frameloop::EventLoop;

use crate::load::Load;

fn main() -> ExitCode {
    frameloop_examples::answer_help(
        "tour",
        "Shows the order in which work runs, and how the loop holds up under load",
    );
    let mut out = io::stdout();
    match EventLoop::builder().build().and_then(|event_loop| event_loop.block_on(tour(&mut out))) {
        // Whoever was reading, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tour: {error}");
            ExitCode::FAILURE
        }
        Ok(()) => ExitCode::SUCCESS,
    }
}

async fn tour(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "frameloop: an async runtime with a browser's event loop")?;
    report::ordering(out, &ordering::demonstrate().await)?;

    report::introduce_load(out)?;
    let mut columns = Vec::new();
    for load in [Load::Sliced, Load::Offloaded, Load::Quiet] {
        columns.push((load, load::measure(load).await?));
    }
    report::load(out, &columns)
}
